/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Sends records to user space. */
#pragma once

#include "wait.bpf.h"

/* User space also drains on a timer, so most records need wake nobody. */
#define WAKEUP_BYTES (RING_BYTES / 16)
#define CROWDED_BYTES (RING_BYTES / 4 * 3)
#define RECORD_OVERHEAD 16

static __always_inline u64 ring_backlog(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

static long check_room(u32 round, struct patience *patience)
{
	(void)round;
	return ring_backlog() > RING_BYTES / 2 && keep_waiting(patience) ? CONTINUE : BREAK;
}

/* Call before a hit is handled, while the ring still has room for all that one hit can send. */
GLOBAL int wait_for_room(struct process_state *p)
{
	struct patience patience = start_waiting();

	if (!p)
		return 0;
	bpf_loop(MOST_LOOPS, check_room, &patience, 0);
	p->reader_stuck = ring_backlog() > CROWDED_BYTES;
	p->must_wait = false;
	__sync_fetch_and_add(&p->stall_ns, bpf_ktime_get_ns() - patience.start);
	return 0;
}

static __always_inline bool send(struct process_state *p, void *record, u64 size, bool urgent)
{
	u64 backlog = ring_backlog();
	bool wake = urgent || WAKEUP_BYTES - backlog <= size + RECORD_OVERHEAD;

	if (backlog <= CROWDED_BYTES)
		p->reader_stuck = false;
	else if (p->may_stall && !p->reader_stuck)
		p->must_wait = true;
	if (bpf_ringbuf_output(&ring, record, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		return lose(p, LOSS_RING_FULL);
	return true;
}

static __always_inline struct event *new_event(const struct process_state *p, struct thread *t,
					       enum event_kind kind, u64 object)
{
	t->event = (struct event){
		.kind = kind,
		.process = p->serial,
		.thread = t->id,
		.weight = 1,
		.clock = p->clock,
		.object = object,
	};
	return &t->event;
}

/* Sends the thread's event, with the frames that walk_stack() gave it. */
GLOBAL int send_event(struct process_state *p, struct thread *t)
{
	if (!p || !t)
		return false;
	t->event.time = bpf_ktime_get_ns();
	return send(p, &t->event,
		    sizeof(t->event) +
			    at_most(t->event.depth, MAX_FRAMES) * sizeof(struct raw_frame),
		    t->event.kind == EVENT_SHUTDOWN || t->event.kind == EVENT_GATE_MAPPED);
}
