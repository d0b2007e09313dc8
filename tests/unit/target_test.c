// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "target/follow.h"
#include "target/source.h"

#define PAGE 4096UL
#define PAGES 3000
#define ADDRESSES 50000
#define MOST_BYTES 40

static struct process *open_process(pid_t pid)
{
	struct process *process = NULL;

	assert_int_equal(process__try_open(pid, &process), 0);
	return process;
}

static bool is_hole(size_t offset)
{
	return offset / PAGE % 7 == 3;
}

static u8 *map_pages_with_holes(unsigned short random[3])
{
	u8 *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			 -1, 0);

	assert_true(pages != MAP_FAILED);
	for (size_t at = 0; at < PAGES * PAGE; at++)
		pages[at] = nrand48(random) | 1;
	for (size_t at = 0; at < PAGES * PAGE; at += PAGE)
		if (is_hole(at))
			mprotect(pages + at, PAGE, PROT_NONE);
	return pages;
}

static void gathering_equals_reading_one_by_one(void **state)
{
	static const u8 zeros[MOST_BYTES];
	static u8 out[ADDRESSES * MOST_BYTES];
	static u64 addresses[ADDRESSES];
	struct process *self = open_process(getpid());
	unsigned short random[3] = { 7 };
	u8 *pages = map_pages_with_holes(random);

	(void)state;
	for (size_t size = 8; size <= MOST_BYTES; size += 16) {
		for (size_t i = 0; i < ADDRESSES; i++)
			addresses[i] = (u64)pages + nrand48(random) % (PAGES * PAGE - size);
		addresses[0] = 0;
		addresses[1] = ~0ULL;
		assert_int_equal(process__gather(self, addresses, ADDRESSES, size, out), 0);
		for (size_t i = 0; i < ADDRESSES; i++) {
			size_t offset = addresses[i] - (u64)pages;
			bool bad = i < 2 || is_hole(offset) || is_hole(offset + size - 1);

			assert_memory_equal(out + i * size, bad ? zeros : pages + offset, size);
		}
	}
	munmap(pages, PAGES * PAGE);
	process__close(self);
}

static void an_exec_ends_the_image(void **state)
{
	static u64 word = 42;
	int go[2], done[2];
	struct process *process;
	u64 address = (u64)&word, value = 0;
	pid_t child, *descendants;

	(void)state;
	assert_int_equal(pipe(go) | pipe2(done, O_CLOEXEC), 0);
	child = fork();
	if (!child) {
		if (read(go[0], &value, 1) == 1)
			execlp("sleep", "sleep", "60", NULL);
		_exit(1);
	}
	close(done[1]);
	process = open_process(child);
	assert_int_equal(process__read(process, address, &value, sizeof(value)), 0);
	assert_int_equal(value, word);
	assert_int_equal(list_descendants(getpid(), &descendants), 1);
	assert_int_equal(descendants[0], child);
	free(descendants);

	assert_int_equal(write(go[1], "", 1), 1);
	assert_int_equal(read(done[0], &value, 1), 0);
	for (int tries = 0; process__alive(process) && tries < 10000; tries++)
		usleep(1000);
	assert_false(process__exited(process));
	assert_int_equal(process__read(process, address, &value, sizeof(value)), -ESRCH);
	assert_int_equal(process__write(process, address, &value, sizeof(value)), -ESRCH);
	assert_int_equal(process__gather(process, &address, 1, sizeof(value), &value), -ESRCH);
	kill(child, SIGKILL);
	assert_int_equal(wait_for_command(child), 128 + SIGKILL);
	process__close(process);
}

static void lines_end_as_python_ends_them(void **state)
{
	static const char text[] = "\xef\xbb\xbfone\r\ntwo\rthree\n\nfive";
	static const char *const lines[] = { "one", "two", "three", "", "five" };
	char path[] = "/tmp/source é XXXXXX";
	struct process *self = open_process(getpid());
	struct source_reader *reader = source_reader__new(self);
	int fd = mkstemp(path);

	(void)state;
	process__close(self);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	for (int i = 0; i < (int)ARRAY_SIZE(lines); i++)
		assert_string_equal(source_reader__line(reader, path, i + 1), lines[i]);
	assert_null(source_reader__line(reader, path, 0));
	assert_null(source_reader__line(reader, path, ARRAY_SIZE(lines) + 1));
	assert_null(source_reader__line(reader, "/dev/zero", 1));
	assert_null(source_reader__line(reader, "/proc/self/status", 1));
	assert_null(source_reader__line(reader, "<string>", 1));
	close(fd);
	unlink(path);
	source_reader__free(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gathering_equals_reading_one_by_one),
		cmocka_unit_test(an_exec_ends_the_image),
		cmocka_unit_test(lines_end_as_python_ends_them),
	};

	return cmocka_run_group_tests_name("target", tests, NULL, NULL);
}
