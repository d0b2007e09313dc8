// SPDX-License-Identifier: BSD-2-Clause
#include "probe/link.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/uprobe.h"
#include "target/process.h"
#include "util/log.h"

#define BREAKPOINT 0xcc

struct probe {
	u64 offset;
	int fd; /* of a multi link only the first probe has one */
	u8 original;
};

struct link {
	ino_t inode;
	size_t count;
	struct probe probes[];
};

static pthread_mutex_t closing_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_closed = PTHREAD_COND_INITIALIZER;
static int closing;

bool link__kernel_has_multi(void)
{
	static int has_multi = -1;

	if (has_multi < 0)
		has_multi = !getenv("OBJSNOOP_PERF_UPROBES") && uprobe_multi_works();
	return has_multi;
}

void link__prepare(struct bpf_program *program)
{
	if (link__kernel_has_multi())
		bpf_program__set_expected_attach_type(program, UPROBE_MULTI_ATTACH_TYPE);
}

static struct link *link__new(int file_fd, const u64 *offsets, size_t count)
{
	struct link *link = calloc(1, sizeof(*link) + count * sizeof(struct probe));
	struct stat info;

	if (!link)
		return NULL;
	link->inode = fstat(file_fd, &info) ? 0 : info.st_ino;
	link->count = count;
	for (size_t i = 0; i < count; i++) {
		struct probe *probe = &link->probes[i];

		*probe = (struct probe){ .offset = offsets[i], .fd = -1 };
		if (pread(file_fd, &probe->original, 1, (off_t)offsets[i]) != 1)
			probe->original = BREAKPOINT;
	}
	return link;
}

static int open_probes(struct link *link, int program_fd, pid_t pid, const char *path,
		       const u64 *offsets, const u64 *cookies)
{
	bool multi = link__kernel_has_multi();

	for (size_t i = 0; i < link->count; i++) {
		int fd = multi ? uprobe_multi_open(program_fd, pid, path, offsets, cookies,
						   link->count)
			       : uprobe_perf_open(program_fd, pid, path, offsets[i],
						  cookies ? cookies[i] : 0);

		if (fd < 0)
			return fd;
		link->probes[i].fd = fd;
		if (multi)
			break;
	}
	return 0;
}

static int explain_failure(int err, pid_t pid)
{
	switch (err) {
	case -ESRCH:
		return err;
	case -EACCES:
	case -EPERM:
		return log_fail(
			err, "no permission to put uprobes in process %d; run with sudo%s", pid,
			link__kernel_has_multi() ? "" : ", as this kernel needs CAP_SYS_ADMIN");
	case -EOPNOTSUPP:
		return log_fail(err, "cannot use uprobes; the kernel needs CONFIG_UPROBE_EVENTS, "
				     "and /sys must be mounted");
	case -EMFILE:
		return log_fail(err, "out of file descriptors at process %d; raise `ulimit -Hn`",
				pid);
	default:
		return log_fail(err, "cannot put uprobes in process %d: %s; run `objsnoop doctor`",
				pid, strerror(-err));
	}
}

int link__attach(const struct bpf_program *program, pid_t pid, int file_fd, const u64 *file_offsets,
		 const u64 *cookies, size_t count, struct link **out)
{
	struct link *link;
	char path[64];
	int err;

	/* To the kernel, pid 0 means every process that maps the file. */
	if (pid <= 0)
		return -ESRCH;
	link = link__new(file_fd, file_offsets, count);
	if (!link)
		return -ENOMEM;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	err = open_probes(link, bpf_program__fd(program), pid, path, file_offsets, cookies);
	if (err) {
		link__close(link);
		return explain_failure(err, pid);
	}
	*out = link;
	return 0;
}

static int restore_byte(const struct probe *probe, struct process *process,
			const struct mapping *mapping)
{
	u64 address = mapping->start + probe->offset - mapping->offset;
	u8 byte;

	if (probe->offset < mapping->offset || address >= mapping->end ||
	    process__read(process, address, &byte, 1) || byte != BREAKPOINT)
		return 0;
	return process__write(process, address, &probe->original, 1);
}

int link__disinherit(const struct link *link, struct process *child)
{
	struct mapping *mappings;
	int count, err = 0;

	if (!link)
		return 0;
	count = process__mappings(child, &mappings);
	if (count < 0)
		return count;
	for (int i = 0; i < count; i++) {
		if (!mappings[i].executable || mappings[i].inode != link->inode)
			continue;
		for (size_t j = 0; !err && j < link->count; j++)
			err = restore_byte(&link->probes[j], child, &mappings[i]);
	}
	mappings__free(mappings, count);
	return err;
}

static void count_closing(int change)
{
	pthread_mutex_lock(&closing_lock);
	closing += change;
	if (!closing)
		pthread_cond_broadcast(&all_closed);
	pthread_mutex_unlock(&closing_lock);
}

static void *close_probes(void *arg)
{
	struct link *link = arg;

	for (size_t i = 0; i < link->count; i++)
		if (link->probes[i].fd >= 0)
			close(link->probes[i].fd);
	free(link);
	count_closing(-1);
	return NULL;
}

/* A thread for each link, so that they all wait for the same RCU grace period. */
void link__close(struct link *link)
{
	pthread_attr_t attributes;
	sigset_t every_signal;
	pthread_t thread;

	if (!link)
		return;
	count_closing(+1);
	sigfillset(&every_signal);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setsigmask_np(&attributes, &every_signal);
	if (pthread_create(&thread, &attributes, close_probes, link))
		close_probes(link);
	pthread_attr_destroy(&attributes);
}

void link__wait_closed(void)
{
	pthread_mutex_lock(&closing_lock);
	while (closing)
		pthread_cond_wait(&all_closed, &closing_lock);
	pthread_mutex_unlock(&closing_lock);
}
