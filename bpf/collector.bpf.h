/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Times the cycle collector's runs, and tells which deaths are its work. */
#pragma once

#include "suspects.bpf.h"

#define GC_BITS_SHIFT 24 /* without a GIL, in the header's second word */
#define GC_BITS_UNREACHABLE 4

/* Changes for as long as a finalizer or callback runs, or is having its locals cleared. */
static __always_inline u64 python_position(const struct process_state *p, struct thread *t)
{
	const struct py_layout *layout = &p->layout;
	u64 state = thread_state(p, t), frame = read_pointer(state + layout->thread_frame);

	if (layout->cframe_frame != ABSENT)
		frame = read_pointer(frame + layout->cframe_frame);
	if (layout->thread_stack_top == ABSENT)
		return frame;
	return stir(stir(0, frame), read_pointer(state + layout->thread_stack_top));
}

GLOBAL int start_collection(struct process_state *p, struct thread *t, u32 generation)
{
	if (!p || !t || !p->counts_births || generation >= GENERATIONS)
		return 0;
	t->collection = (struct collection){
		.generation = generation,
		/* With looks in place of seen deaths, few hits would use it. */
		.position = needs_looks(p) ? 0 : python_position(p, t),
	};
	/* A thread may stall between a count's last decrement and the probe that says why. */
	p->collector.looking = !needs_looks(p);
	t->collection.start_ns = bpf_ktime_get_ns();
	return 0;
}

GLOBAL int end_collection(struct process_state *p, struct thread *t)
{
	struct event *event;
	u64 pause;

	if (!p || !t || !t->collection.start_ns)
		return 0;
	pause = bpf_ktime_get_ns() - t->collection.start_ns - t->collection.looking_ns;
	if (needs_looks(p))
		look_after_collection(p, t);
	p->collector.looking = false;
	t->collection.start_ns = 0;
	event = new_event(p, t, EVENT_COLLECTION, 0);
	event->size = t->collection.generation;
	event->other = pause;
	return send_event(p, t);
}

static __always_inline bool found_unreachable(const struct process_state *p, const struct thread *t,
					      u64 object)
{
	if (p->layout.free_threaded)
		return t->header.words[1] >> GC_BITS_SHIFT & GC_BITS_UNREACHABLE;
	return t->type.traits & TYPE_GC && read_pointer(object - sizeof(u64)) & GC_COLLECTING;
}

/*
 * Flags the death in t->event if it is cyclic garbage, or what only that held. Whatever Python code
 * lets go of meanwhile is not. Nor is what was born meanwhile, which the ledger knows.
 */
GLOBAL int blame_collector(struct process_state *p, struct thread *t)
{
	bool garbage;

	if (!p || !t)
		return 0;
	if (needs_looks(p))
		garbage = acquit(p, t, t->event.object);
	else
		garbage = t->collection.start_ns &&
			  (python_position(p, t) == t->collection.position ||
			   found_unreachable(p, t, t->event.object));
	if (garbage) {
		t->event.flags |= FLAG_BY_GC;
		t->event.other = needs_looks(p) ? ~0ULL : t->collection.start_ns;
	}
	return 0;
}

/* Some builds leave nothing to probe in the destructor of bytes and ints, but its free is seen. */
GLOBAL int blame_collector_for_free(struct process_state *p, struct thread *t)
{
	if (!p || !t || p->sees_all_deaths || !t->collection.start_ns ||
	    python_position(p, t) != t->collection.position)
		return 0;
	t->event.flags |= FLAG_BY_GC;
	t->event.other = t->collection.start_ns;
	return 0;
}
