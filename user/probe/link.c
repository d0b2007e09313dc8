// SPDX-License-Identifier: BSD-2-Clause
#include "probe/link.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/disposal.h"
#include "probe/uprobe.h"
#include "target/process.h"
#include "target/procfs.h"
#include "util/log.h"

#define BREAKPOINT 0xcc

struct probe {
	u64 offset;
	u8 original;
};

struct link {
	ino_t inode;
	int *fds; /* one for a multi link, or else one for each probe */
	size_t fd_count;
	struct process *process; /* with perf events only */
	int claims;		 /* with perf events only: see claim() */
	size_t count;
	struct probe probes[];
};

bool link__kernel_has_multi(void)
{
	static int has_multi = -1;

	if (has_multi < 0)
		has_multi = uprobe_multi_works();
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

	if (link)
		link->fds = calloc(count + 1, sizeof(*link->fds));
	if (!link || !link->fds) {
		free(link);
		return NULL;
	}
	link->claims = -1;
	link->inode = fstat(file_fd, &info) ? 0 : info.st_ino;
	link->count = count;
	for (size_t i = 0; i < count; i++) {
		struct probe *probe = &link->probes[i];

		probe->offset = offsets[i];
		if (pread(file_fd, &probe->original, 1, (off_t)offsets[i]) != 1)
			probe->original = BREAKPOINT;
	}
	return link;
}

/*
 * Links at one offset share a breakpoint, even those of two objsnoops. Each marks its offsets with
 * locks on a file that is unique to the process, so that only the last one takes it out.
 */
static struct flock claim(const struct probe *probe, short type)
{
	return (struct flock){ .l_type = type, .l_start = (off_t)probe->offset, .l_len = 1 };
}

static bool is_claimed_by_another(const struct link *link, const struct probe *probe)
{
	struct flock lock = claim(probe, F_WRLCK);

	return fcntl(link->claims, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

static int keep_fd(struct link *link, int fd)
{
	if (fd < 0)
		return fd;
	link->fds[link->fd_count++] = fd;
	return 0;
}

static int open_perf_events(struct link *link, int program_fd, pid_t pid, const char *path,
			    const u64 *cookies)
{
	int pause, err = process__try_open(pid, &link->process);

	if (err)
		return err;
	link->claims = openat(process__dir(link->process), "limits", O_RDONLY | O_CLOEXEC);
	pause = disposal__pause();
	for (size_t i = 0; i < link->count && !err; i++) {
		struct flock lock = claim(&link->probes[i], F_RDLCK);

		fcntl(link->claims, F_OFD_SETLK, &lock);
		err = keep_fd(link, uprobe_perf_open(program_fd, pid, path, link->probes[i].offset,
						     cookies ? cookies[i] : 0));
	}
	if (pause >= 0)
		close(pause);
	return err;
}

static int explain_failure(int err, pid_t pid)
{
	switch (err) {
	case -ESRCH:
		return err;
	case -EXDEV:
		return procfs__check();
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
	if (count && link__kernel_has_multi())
		err = keep_fd(link, uprobe_multi_open(bpf_program__fd(program), pid, path,
						      file_offsets, cookies, count));
	else
		err = open_perf_events(link, bpf_program__fd(program), pid, path, cookies);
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

static int remove_breakpoints(const struct link *link, struct process *process)
{
	struct mapping *mappings;
	int count = process__mappings(process, &mappings), err = 0;

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++) {
		if (!mappings[i].executable || mappings[i].inode != link->inode)
			continue;
		for (size_t j = 0; !err && j < link->count; j++)
			if (process != link->process ||
			    !is_claimed_by_another(link, &link->probes[j]))
				err = restore_byte(&link->probes[j], process, &mappings[i]);
	}
	mappings__free(mappings, count);
	return err;
}

int link__disinherit(const struct link *link, struct process *child)
{
	return link ? remove_breakpoints(link, child) : 0;
}

void link__close(struct link *link)
{
	if (!link)
		return;
	/* The kernel would take a grace period over each of these. */
	if (link->process)
		remove_breakpoints(link, link->process);
	if (link->claims >= 0)
		close(link->claims);
	process__close(link->process);
	dispose_of(link->fds, link->fd_count, link->count);
	free(link);
}

void link__wait_closed(void)
{
	disposal__wait();
}
