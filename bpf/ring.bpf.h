/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Sends records to user space. */
#pragma once

#include "wait.bpf.h"

/* User space also drains on a timer, so most records need wake nobody. */
#define WAKEUP_BYTES (RING_BYTES / 16)
#define RECORD_OVERHEAD 16

static long check_room(u32 round, struct patience *patience)
{
	(void)round;
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2 &&
			       keep_waiting(patience)
		       ? CONTINUE
		       : BREAK;
}

GLOBAL int wait_for_room(struct process_state *p, struct thread *t)
{
	struct patience patience = start_waiting();
	u64 waited;

	if (!p || !t || !p->may_stall || p->stalled)
		return false;
	bpf_loop(MOST_LOOPS, check_room, &patience, 0);
	waited = bpf_ktime_get_ns() - patience.start;
	t->waited_ns += waited;
	__sync_fetch_and_add(&p->stall_ns, waited);
	return true;
}

static __always_inline bool send(struct process_state *p, struct thread *t, void *record, u64 size,
				 bool urgent)
{
	u64 to_wakeup = WAKEUP_BYTES - bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	u64 flags = urgent || to_wakeup <= size + RECORD_OVERHEAD ? BPF_RB_FORCE_WAKEUP
								  : BPF_RB_NO_WAKEUP;
	bool sent = !bpf_ringbuf_output(&ring, record, size, flags) ||
		    (wait_for_room(p, t) &&
		     !bpf_ringbuf_output(&ring, record, size, BPF_RB_FORCE_WAKEUP));

	p->stalled = !sent;
	if (!sent)
		lose(p, LOSS_RING_FULL);
	return sent;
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
	return send(p, t, &t->event,
		    sizeof(t->event) +
			    at_most(t->event.depth, MAX_FRAMES) * sizeof(struct raw_frame),
		    t->event.kind == EVENT_SHUTDOWN);
}
