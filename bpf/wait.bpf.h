/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Holds a thread in its probe until user space has done something. Unlike a stop signal this is
 * invisible to the target, and it ends by itself if objsnoop is killed or stopped.
 */
#pragma once

#include "base.bpf.h"

#define PATIENCE_NS (NS_PER_SECOND) /* since user space last showed life */
#define LONGEST_WAIT_NS (15 * NS_PER_SECOND)
#define LONGEST_ROUND_NS (NS_PER_SECOND / 1000)
#define MOST_LOOPS (1 << 23)

struct patience {
	u64 start;
	u64 heartbeat;
	u64 heard;
	u64 last_round;
};

static __always_inline struct patience start_waiting(void)
{
	u64 now = bpf_ktime_get_ns();

	return (struct patience){ .start = now, .heard = now, .last_round = now };
}

/* Lets a few microseconds pass. False once it is time to give up. */
static __always_inline bool keep_waiting(struct patience *patience)
{
	struct shared_state *shared = shared_state();
	u64 now = bpf_ktime_get_ns();

	if (!shared)
		return false;
#ifndef CANNOT_SLEEP
	/*
	 * A kernel without preemption would never run our reader on this CPU. This read offers the
	 * CPU on its way, but only if the address is mapped, as a thread's control block is.
	 */
	for (int i = 0; i < 16; i++) {
		struct task_struct *task = bpf_get_current_task_btf();
		u8 byte;

		bpf_copy_from_user_task(&byte, 1, (void *)task->thread.fsbase, task, 0);
	}
#endif
	/* While this thread was kept off the CPU, objsnoop may have been too. */
	if (now - patience->last_round > LONGEST_ROUND_NS)
		patience->heard += now - patience->last_round - LONGEST_ROUND_NS;
	patience->last_round = now;
	if (*(volatile u64 *)&shared->heartbeat != patience->heartbeat) {
		patience->heartbeat = shared->heartbeat;
		patience->heard = now;
	}
	return now - patience->heard < PATIENCE_NS && now - patience->start < LONGEST_WAIT_NS;
}

struct flag_wait {
	struct patience patience;
	const volatile bool *flag;
};

static long check_flag(u32 round, struct flag_wait *wait)
{
	(void)round;
	return !*wait->flag && keep_waiting(&wait->patience) ? CONTINUE : BREAK;
}

/* Returns whether user space set @flag in time. */
static __always_inline bool wait_for(struct thread *t, const volatile bool *flag)
{
	struct flag_wait wait = { start_waiting(), flag };

	bpf_loop(MOST_LOOPS, check_flag, &wait, 0);
	t->waited_ns += bpf_ktime_get_ns() - wait.patience.start;
	return *flag;
}
