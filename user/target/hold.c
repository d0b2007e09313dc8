// SPDX-License-Identifier: BSD-2-Clause
#include "target/hold.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/procfs.h"
#include "util/background.h"
#include "util/clock.h"

#define LONGEST_HOLD_NS (30 * NS_PER_SECOND)
#define LONGEST_NEGLECT_NS (3 * NS_PER_SECOND)
#define LONGEST_DELIVERY_NS (NS_PER_SECOND / 4)
#define PATROL_MS 500
#define SETTLE_US 20000
#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

bool holds__is_current(const struct holds *holds, const struct hold *hold)
{
	struct followed process;

	return !bpf_map_lookup_elem(holds->followed_map, &hold->pid, &process) &&
	       process.image == hold->image;
}

int holds__open(const struct holds *holds, const struct hold *hold)
{
	int pidfd = (int)syscall(SYS_pidfd_open, hold->pid, 0);

	if (pidfd < 0)
		return -errno;
	if (holds__is_current(holds, hold))
		return pidfd;
	close(pidfd);
	return -ESRCH;
}

int holds__begin(const struct holds *holds, const struct hold *hold)
{
	const u8 nothing = 0;
	int err = holds__is_current(holds, hold) ? 0 : -ESRCH;

	err = err ?: bpf_map_update_elem(holds->map, hold, &nothing, BPF_ANY);
	if (err || !tgkill((pid_t)hold->pid, (pid_t)hold->thread, SIGSTOP))
		return err;
	err = -errno;
	bpf_map_delete_elem(holds->map, hold);
	return err;
}

static bool on_record(const struct holds *holds, const struct hold *hold)
{
	u8 nothing;

	return !bpf_map_lookup_elem(holds->map, hold, &nothing);
}

static u64 pending_signals(pid_t thread, const char *queue)
{
	u64 pending = 0;

	procfs__status(thread, queue, 16, &pending);
	return pending;
}

/* The signal comes by an interrupt just after the event, and a SIGCONT must not overtake it. */
static bool wait_for_delivery(const struct hold *hold)
{
	u64 deadline = now_ns() + LONGEST_DELIVERY_NS;
	struct task_stat stat;

	while (!procfs__stat((pid_t)hold->thread, &stat) && stat.state != 'Z') {
		if (stat.state == 'T' || stat.state == 't' ||
		    pending_signals((pid_t)hold->thread, "SigPnd") & SIGNAL_BIT(SIGSTOP))
			return true;
		if (now_ns() > deadline)
			break;
		usleep(20);
	}
	return false;
}

bool holds__in_force(const struct holds *holds, const struct hold *hold)
{
	return on_record(holds, hold) && wait_for_delivery(hold);
}

bool holds__broken(const struct holds *holds, const struct hold *hold)
{
	struct task_stat stat;

	/* Whoever was killed while held has run nothing. */
	return !on_record(holds, hold) ||
	       (!wait_for_delivery(hold) && !procfs__stat((pid_t)hold->thread, &stat) &&
		stat.state != 'Z');
}

void holds__set_working(struct holds *holds, bool working)
{
	holds->status->heard = now_ns();
	holds->status->working = working;
}

/*
 * Of two stop signals, a stopped process has taken one and the other is still pending. Ours went
 * to the thread's own queue, and anyone else's to the shared one.
 */
static bool stopped_by_another(const struct hold *hold, u64 shared)
{
	pid_t thread = (pid_t)hold->thread;
	struct task_stat stat;

	return shared & SIGNAL_BIT(SIGSTOP) ||
	       (!procfs__stat(thread, &stat) && stat.state == 'T' &&
		pending_signals(thread, "SigPnd") & SIGNAL_BIT(SIGSTOP));
}

static void resume(const struct hold *hold, int pidfd)
{
	static const int job_control[] = { SIGTSTP, SIGTTIN, SIGTTOU };
	u64 shared = pending_signals((pid_t)hold->thread, "ShdPnd");

	if (stopped_by_another(hold, shared))
		return;
	syscall(SYS_pidfd_send_signal, pidfd, SIGCONT, NULL, 0);
	/* SIGCONT discards these. */
	for (size_t i = 0; i < ARRAY_SIZE(job_control); i++)
		if (shared & SIGNAL_BIT(job_control[i]))
			syscall(SYS_pidfd_send_signal, pidfd, job_control[i], NULL, 0);
}

void holds__release(const struct holds *holds, const struct hold *hold)
{
	int pidfd;

	if (!on_record(holds, hold))
		return;
	if (holds->guardian)
		holds->status->heard = now_ns();
	pidfd = holds__open(holds, hold);
	if (pidfd >= 0) {
		if (wait_for_delivery(hold))
			resume(hold, pidfd);
		close(pidfd);
	} else if (pidfd != -ESRCH && pidfd != -EINVAL && pidfd != -ENOENT) {
		return; /* out of descriptors: the guardian has its own */
	}
	bpf_map_delete_elem(holds->map, hold);
}

bool holds__any_in_group(const struct holds *holds, pid_t group, pid_t except)
{
	struct hold hold;

	for (int err = bpf_map_get_next_key(holds->map, NULL, &hold); !err;
	     err = bpf_map_get_next_key(holds->map, &hold, &hold))
		if ((pid_t)hold.pid != except && getpgid((pid_t)hold.pid) == group)
			return true;
	return false;
}

static void release_older_than(const struct holds *holds, u64 age_ns)
{
	struct hold hold, next;
	bool more = !bpf_map_get_next_key(holds->map, NULL, &next);

	while (more) {
		hold = next;
		more = !bpf_map_get_next_key(holds->map, &hold, &next);
		if (age_ns && now_ns() < hold.since + age_ns)
			continue;
		holds->status->holds_off = true;
		holds__release(holds, &hold);
	}
}

static u64 patience_ns(const struct holds *holds)
{
	bool busy = holds->status->working || now_ns() < holds->status->heard + LONGEST_NEGLECT_NS;

	return busy ? LONGEST_HOLD_NS : LONGEST_NEGLECT_NS;
}

static _Noreturn void guard(const struct holds *holds, int lifeline)
{
	const int kept[] = { holds->map, holds->followed_map, lifeline };
	struct pollfd cut = { .fd = lifeline, .events = POLLIN };

	become_background("hold-guardian", kept, ARRAY_SIZE(kept));
	while (poll(&cut, 1, PATROL_MS) <= 0)
		release_older_than(holds, patience_ns(holds));
	holds->status->holds_off = true;
	/* A program that read the flag just before may still be about to record a hold. */
	usleep(SETTLE_US);
	release_older_than(holds, 0);
	_exit(0);
}

int holds__start_guardian(struct holds *holds)
{
	int ends[2], err;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	holds->guardian = fork();
	if (!holds->guardian)
		guard(holds, ends[0]);
	err = holds->guardian < 0 ? -errno : 0;
	close(ends[0]);
	if (err)
		close(ends[1]);
	holds->lifeline = ends[1];
	return err;
}

void holds__stop_guardian(struct holds *holds)
{
	if (holds->guardian <= 0)
		return;
	close(holds->lifeline);
	while (waitpid(holds->guardian, NULL, 0) < 0 && errno == EINTR)
		;
	release_older_than(holds, 0);
}
