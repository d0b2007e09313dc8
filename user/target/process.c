// SPDX-License-Identifier: BSD-2-Clause
#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/procfs.h"
#include "util/clock.h"
#include "util/log.h"

struct process {
	pid_t pid;
	int pidfd;
	int dir;
	int memory; /* bound to the address space at the time of opening, not to the pid */
	u64 stack;
	char name[16];
};

static int open_descriptors(struct process *process)
{
	struct task_stat stat;
	char path[32];

	process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
	if (process->pidfd < 0)
		return errno == EINVAL || errno == ENOENT ? -ESRCH : -errno;
	if (!procfs__is_ours())
		return -EXDEV;
	snprintf(path, sizeof(path), "/proc/%d", process->pid);
	process->dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (process->dir < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	process->memory = openat(process->dir, "mem", O_RDWR | O_CLOEXEC);
	if (process->memory < 0)
		process->memory = openat(process->dir, "mem", O_RDONLY | O_CLOEXEC);
	if (process->memory < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	if (procfs__stat(process->pid, &stat))
		return -ESRCH;
	process->stack = stat.stack;
	memcpy(process->name, stat.name, sizeof(process->name));
	/* If the pidfd's process still lives, the pid has not been recycled in between. */
	return process__alive(process) ? 0 : -ESRCH;
}

int process__try_open(pid_t pid, struct process **out)
{
	struct process *process = malloc(sizeof(*process));
	int err;

	if (!process)
		return -ENOMEM;
	*process = (struct process){ .pid = pid, .pidfd = -1, .dir = -1, .memory = -1 };
	err = open_descriptors(process);
	if (err) {
		process__close(process);
		return err;
	}
	*out = process;
	return 0;
}

static int explain_absence(pid_t pid)
{
	struct task_stat stat;
	u64 leader;

	if (procfs__status(pid, "Tgid", 10, &leader) || procfs__stat(pid, &stat))
		return log_fail(-ESRCH, "no such process: %d; find the pid with `pgrep -a python`",
				pid);
	if ((pid_t)leader != pid)
		return log_fail(-ESRCH, "%d is a thread of process %llu; use -p %llu", pid, leader,
				leader);
	if (stat.state == 'Z')
		return log_fail(-ESRCH, "process %d (%s) has exited; give the pid of a running one",
				pid, stat.name);
	return log_fail(-ESRCH, "process %d (%s) is a kernel thread, not Python; check the pid",
			pid, stat.name);
}

int process__open(pid_t pid, struct process **process)
{
	int err = process__try_open(pid, process);

	switch (err) {
	case 0:
		return 0;
	case -ESRCH:
		return explain_absence(pid);
	case -EXDEV:
		return procfs__check();
	case -EACCES:
	case -EPERM:
		return log_fail(
			err, "no permission to read process %d; %s (objsnoop doctor -p %d)", pid,
			geteuid() ? "run with sudo" : "add CAP_SYS_PTRACE and CAP_DAC_OVERRIDE",
			pid);
	default:
		return log_fail(err, "cannot open process %d: %s", pid, strerror(-err));
	}
}

void process__close(struct process *process)
{
	if (!process)
		return;
	if (process->memory >= 0)
		close(process->memory);
	if (process->dir >= 0)
		close(process->dir);
	if (process->pidfd >= 0)
		close(process->pidfd);
	free(process);
}

pid_t process__pid(const struct process *process)
{
	return process->pid;
}

const char *process__name(const struct process *process)
{
	return process->name;
}

int process__pidfd(const struct process *process)
{
	return process->pidfd;
}

int process__dir(const struct process *process)
{
	return process->dir;
}

bool process__exited(const struct process *process)
{
	struct pollfd exited = { .fd = process->pidfd, .events = POLLIN };

	return poll(&exited, 1, 0) > 0;
}

bool process__writable(const struct process *process)
{
	return (fcntl(process->memory, F_GETFL) & O_ACCMODE) == O_RDWR;
}

bool process__alive(const struct process *process)
{
	char byte;

	/*
	 * An address space that is gone gives end of file. An unmapped address would do to tell,
	 * but for that the kernel takes the target's mmap lock for writing.
	 */
	return pread(process->memory, &byte, 1, (off_t)process->stack) != 0 &&
	       !process__exited(process);
}

int process__cpu_time(const struct process *process, u64 *ns)
{
	clockid_t clock;

	if (clock_getcpuclockid(process->pid, &clock))
		return -ESRCH;
	*ns = clock_ns(clock);
	return 0;
}

int process__usage(const struct process *process, struct usage *usage)
{
	char statm[128], *resident;
	u64 cpu_ns;

	if (process__cpu_time(process, &cpu_ns) ||
	    read_text_at(process->dir, "statm", statm, sizeof(statm)) < 0)
		return -ESRCH;
	resident = strchr(statm, ' ');
	if (!resident || !process__alive(process))
		return -ESRCH;
	usage->cpu_ns = cpu_ns;
	usage->rss = strtoull(resident, NULL, 10) * getpagesize();
	return 0;
}

static int transfer_result(ssize_t done, size_t size)
{
	if (done == (ssize_t)size)
		return 0;
	if (done == 0)
		return -ESRCH;
	return done < 0 && errno == EBADF ? -EACCES : -EFAULT;
}

int process__read(const struct process *process, u64 address, void *out, size_t size)
{
	return transfer_result(pread(process->memory, out, size, (off_t)address), size);
}

int process__write(struct process *process, u64 address, const void *data, size_t size)
{
	return transfer_result(pwrite(process->memory, data, size, (off_t)address), size);
}
