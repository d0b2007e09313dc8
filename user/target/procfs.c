// SPDX-License-Identifier: BSD-2-Clause
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/log.h"

#define STAT_PARENT_FIELD 4
#define STAT_START_TIME_FIELD 22
#define STAT_STACK_FIELD 28
#define RESOLVE_ATTEMPTS 16

bool procfs__is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

int procfs__check(void)
{
	if (procfs__is_ours())
		return 0;
	return log_fail(-EXDEV, "/proc is not that of our PID namespace; "
				"run `mount -t proc proc /proc` in it");
}

ssize_t read_text_at(int dir, const char *path, char *text, size_t size)
{
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = 0, got;

	text[0] = '\0';
	if (fd < 0)
		return -errno;
	while ((got = read(fd, text + length, size - 1 - length)) > 0)
		length += got;
	text[length] = '\0';
	if (got < 0)
		length = -errno;
	close(fd);
	return length;
}

ssize_t procfs__read(pid_t pid, const char *name, char *text, size_t size)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return read_text_at(AT_FDCWD, path, text, size);
}

int procfs__status(pid_t pid, const char *field, int base, u64 *value)
{
	char text[16384], label[64];
	ssize_t length = procfs__read(pid, "status", text, sizeof(text));
	const char *found;

	if (length < 0)
		return (int)length;
	snprintf(label, sizeof(label), "\n%s:", field);
	found = strstr(text, label);
	if (!found)
		return -ENODATA;
	*value = strtoull(found + strlen(label), NULL, base);
	return 0;
}

int procfs__stat(pid_t pid, struct task_stat *stat)
{
	char text[1024], *name, *rest;
	ssize_t length = procfs__read(pid, "stat", text, sizeof(text));

	if (length < 0)
		return (int)length;
	/* The name may itself hold spaces and parentheses. */
	name = strchr(text, '(');
	rest = strrchr(text, ')');
	if (!name || !rest || strlen(rest) < 4)
		return -ENODATA;
	*stat = (struct task_stat){ .state = rest[2] };
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(rest - name - 1), name + 1);
	rest += 3;
	for (int field = STAT_PARENT_FIELD; field <= STAT_STACK_FIELD; field++) {
		u64 number = strtoull(rest, &rest, 10);

		if (field == STAT_PARENT_FIELD)
			stat->parent = (pid_t)number;
		else if (field == STAT_START_TIME_FIELD)
			stat->start_time = number;
		else if (field == STAT_STACK_FIELD)
			stat->stack = number;
	}
	return 0;
}

int reopen_regular(int path_fd)
{
	char path[64];
	struct stat info;
	int fd = -EINVAL;

	/* Merely opening a device or a FIFO can block, or do harm. */
	if (fstat(path_fd, &info) == 0 && S_ISREG(info.st_mode)) {
		snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			fd = -errno;
	}
	close(path_fd);
	return fd;
}

int open_in_root(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	/* Any rename on the host during a walk through ".." makes the kernel ask for a retry. */
	for (int attempt = 0; attempt < RESOLVE_ATTEMPTS; attempt++) {
		int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

		if (fd >= 0)
			return reopen_regular(fd);
		if (errno != EAGAIN)
			break;
	}
	return -errno;
}
