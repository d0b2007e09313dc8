// SPDX-License-Identifier: BSD-2-Clause
#include "probe/watchpoint.h"

#include <bpf/libbpf.h>
#include <dirent.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/table.h"

#define MAX_PASSES 16
#define TRIAL_WRITES 200

struct watched_thread {
	pid_t id;
	int fd;
};

struct watchpoint {
	struct table threads;
};

/* Four bytes: from 3.14 the rest of the word holds flags, and every change writes these. */
static int open_event(pid_t thread, u64 address)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = address,
		.bp_len = HW_BREAKPOINT_LEN_4,
		.sample_period = 1,
		.exclude_kernel = true,
		.exclude_hv = true,
		.inherit = true,
		.inherit_thread = true,
		.remove_on_exec = true,
	};
	long fd = syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

static int explain(int err, pid_t pid)
{
	switch (-err) {
	case ENOSPC:
		return log_fail(err,
				"pid %d has no free debug register: end another watch, or a "
				"debugger's watchpoint, on it",
				pid);
	case EACCES:
	case EPERM:
		return log_fail(err, "not allowed to set a hardware watchpoint: run as root");
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return log_fail(err,
				"this machine offers no hardware watchpoints, which watch needs");
	case EMFILE:
		return log_fail(err,
				"pid %d has more threads than we may open files: raise ulimit -n",
				pid);
	}
	return log_fail(err, "cannot set a watchpoint in pid %d: %s", pid, strerror(-err));
}

/* Returns whether the thread is new. */
static int add_thread(struct watchpoint *watchpoint, int program_fd, pid_t id, u64 address)
{
	if (table__find(&watchpoint->threads, &id))
		return false;
	struct watched_thread *thread = table__get(&watchpoint->threads, &id);

	if (!thread)
		return -ENOMEM;
	thread->fd = open_event(id, address);
	if (thread->fd < 0)
		return thread->fd == -ESRCH ? false : thread->fd;
	return ioctl(thread->fd, PERF_EVENT_IOC_SET_BPF, program_fd) ? -errno : true;
}

/* Returns the number of new threads. */
static int add_threads(struct watchpoint *watchpoint, int program_fd, pid_t pid, u64 address)
{
	const struct dirent *entry;
	int added = 0, result = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *tasks = opendir(path);

	if (!tasks)
		return -ESRCH;
	while (result >= 0 && (entry = readdir(tasks))) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		result = id ? add_thread(watchpoint, program_fd, id, address) : 0;
		added += result;
	}
	closedir(tasks);
	return result < 0 ? result : added;
}

int watchpoint__open(const struct bpf_program *program, pid_t pid, u64 address,
		     struct watchpoint **watchpoint)
{
	struct watchpoint *new = calloc(1, sizeof(*new));
	int added = 1;

	if (!new)
		return explain(-ENOMEM, pid);
	new->threads = TABLE_OF(struct watched_thread, id);
	/* A thread that is not watched yet can start another, which then inherits nothing. */
	for (int pass = 0; added > 0 && pass < MAX_PASSES; pass++)
		added = add_threads(new, bpf_program__fd(program), pid, address);
	if (added < 0) {
		watchpoint__close(new);
		return explain(added, pid);
	}
	*watchpoint = new;
	return 0;
}

void watchpoint__close(struct watchpoint *watchpoint)
{
	const struct watched_thread *thread;

	if (!watchpoint)
		return;
	table__for_each(&watchpoint->threads, thread)
		if (thread->fd >= 0)
			close(thread->fd);
	table__clear(&watchpoint->threads);
	free(watchpoint);
}

int watchpoint_trial(u64 *trap_ns)
{
	static volatile u32 word;
	int fd = open_event(0, (u64)&word);

	if (fd < 0)
		return explain(fd, getpid());
	u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (u32 i = 0; i < TRIAL_WRITES; i++)
		word = i;
	*trap_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / TRIAL_WRITES;
	return fd;
}
