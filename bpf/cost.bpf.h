/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Times some of the hits, so that a report can say what tracing costs. */
#pragma once

#include "base.bpf.h"

/* Timing every hit of exact mode would cost more than it is worth. A prime keeps out of step. */
#define TIMED_ONE_IN 61
/* Longer than these, the thread did other work or lost the CPU. */
#define LONGEST_HANDLER_NS 50000
#define LONGEST_COLD_HANDLER_NS 200000
#define LONGEST_TRAP_NS 5000

/* Counts the hit. Returns the time if it is one to be timed, or 0. */
static __always_inline u64 start_timing(struct process_state *p, struct thread *t)
{
	u64 hit = __sync_fetch_and_add(&p->hits, 1), now, gap;

	if (t->allocator_left_ns) {
		now = bpf_ktime_get_ns();
		gap = now - t->allocator_left_ns - (bpf_ktime_get_ns() - now);
		t->allocator_left_ns = 0;
		if (gap < LONGEST_TRAP_NS) {
			p->timed_trap_ns += gap;
			p->timed_traps++;
		}
	}
	t->waited_ns = 0;
	return !p->sees_all_births || hit % TIMED_ONE_IN == 0 ? bpf_ktime_get_ns() : 0;
}

/* Next to nothing happens between an allocation and the next hit, so that gap is one bare trap. */
static __always_inline void stop_timing(struct process_state *p, struct thread *t, u64 start,
					bool allocating)
{
	u64 now, spent;

	if (!start)
		return;
	now = bpf_ktime_get_ns();
	spent = now - start - t->waited_ns;
	if (p->sees_all_births) {
		u64 later = bpf_ktime_get_ns(), clock_cost = later - now;

		spent = spent > clock_cost ? spent - clock_cost : 0;
		spent = at_most(spent, LONGEST_HANDLER_NS) * TIMED_ONE_IN;
		t->allocator_left_ns = allocating ? later : 0;
	} else {
		spent = at_most(spent, LONGEST_COLD_HANDLER_NS);
	}
	__sync_fetch_and_add(&p->handler_ns, spent);
}
