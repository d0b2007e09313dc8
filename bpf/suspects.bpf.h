/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * The gate sees no deaths, so sampled objects get a look once a collection has marked its garbage,
 * and another at its end. They are listed by age, and a collection looks only as far back as it
 * collects: the looks stay a small, fixed share of its own work. An increment has no such bound, so
 * there the gate is told to see deaths.
 */
#pragma once

#include "stack.bpf.h"

#define MAX_SUSPECTS (1 << 19)

enum finding {
	FOUND_REACHABLE,
	FOUND_GARBAGE,
	FOUND_UNEXAMINED, /* no container, or too old for this collection: garbage may hold it */
};

struct suspect {
	u64 type;
	u64 older;
	u64 newer;
	u64 born_ns;
	u32 finding;
	bool has_gc_header;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SUSPECTS);
	__type(key, struct address_key);
	__type(value, struct suspect);
} suspects SEC(".maps");

static __always_inline bool needs_looks(const struct process_state *p)
{
	return p->counts_births && !p->sees_all_births && !p->layout.free_threaded &&
	       !layout__collects_in_increments(&p->layout);
}

static __always_inline struct suspect *find_suspect(const struct process_state *p, u64 object)
{
	struct address_key key = key_of(p, object);

	return object ? bpf_map_lookup_elem(&suspects, &key) : NULL;
}

/* How often the GIL has passed to another thread. */
static __always_inline u64 gil_turns(const struct process_state *p, struct thread *t)
{
	const struct py_layout *layout = &p->layout;
	u64 gil = p->runtime;

	if (layout->interpreter_gil != ABSENT)
		gil = read_pointer(read_pointer(thread_state(p, t) + layout->thread_interpreter) +
				   layout->interpreter_gil);
	return read_pointer(gil + layout->gil_switches);
}

/* Takes a dead object off the list, and returns whether it died as garbage. */
GLOBAL int acquit(struct process_state *p, struct thread *t, u64 object)
{
	struct suspect *suspect, *older, *newer;
	struct address_key key;
	u32 finding;

	if (!p || !t)
		return false;
	suspect = find_suspect(p, object);
	if (!suspect)
		return false;
	finding = suspect->finding;
	older = find_suspect(p, suspect->older);
	newer = find_suspect(p, suspect->newer);
	if (older)
		older->newer = suspect->newer;
	if (newer)
		newer->older = suspect->older;
	if (p->collector.newest == object)
		p->collector.newest = suspect->older;
	key = key_of(p, object);
	bpf_map_delete_elem(&suspects, &key);
	if (finding == FOUND_UNEXAMINED)
		return t->collection.start_ns && t->collection.turns == gil_turns(p, t);
	return finding == FOUND_GARBAGE;
}

/* Call once the object is known to be dead, before any other event says so. */
GLOBAL int report_if_garbage(struct process_state *p, struct thread *t, u64 object)
{
	if (!p || !t || !acquit(p, t, object))
		return 0;
	new_event(p, t, EVENT_DEATH, object)->flags = FLAG_INFERRED | FLAG_BY_GC;
	t->event.other = ~0ULL;
	return send_event(p, t);
}

/* The object must be the one that t->type describes. */
GLOBAL int add_suspect(struct process_state *p, struct thread *t, u64 object)
{
	struct suspect suspect = { 0 }, *older;
	struct address_key key;

	if (!p || !t)
		return 0;
	key = key_of(p, object);
	suspect.type = t->type_address;
	suspect.has_gc_header = t->type.traits & TYPE_GC;
	p->collector.has_suspects = true;
	suspect.older = p->collector.newest;
	suspect.born_ns = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&suspects, &key, &suspect, BPF_NOEXIST))
		return lose(p, LOSS_WATCH_SET_FULL);
	older = find_suspect(p, suspect.older);
	if (older)
		older->newer = object;
	p->collector.newest = object;
	return 0;
}

struct round {
	struct process_state *p;
	struct thread *t;
	u64 object;
	u64 last_born_ns; /* only ever falls, so that no damage to the list can make a loop */
	u64 collected_since_ns;
	bool after;
};

static __always_inline enum finding examine(const struct round *round,
					    const struct suspect *suspect, const u64 *gc_header)
{
	if (!suspect->has_gc_header || !gc_header[0])
		return FOUND_UNEXAMINED;
	if (gc_header[1] & GC_COLLECTING)
		return FOUND_GARBAGE;
	return suspect->born_ns > round->collected_since_ns ? FOUND_REACHABLE : FOUND_UNEXAMINED;
}

static long look_at_suspect(u32 index, struct round *round)
{
	struct process_state *p = round->p;
	struct suspect *suspect = find_suspect(p, round->object);
	struct {
		u64 gc_header[2];
		struct object_header header;
	} block = { 0 };
	u64 object = round->object;

	(void)index;
	if (!suspect || suspect->born_ns < round->t->collection.horizon_ns ||
	    suspect->born_ns >= round->last_born_ns)
		return BREAK;
	round->object = suspect->older;
	round->last_born_ns = suspect->born_ns;
	if (round->after && suspect->finding == FOUND_REACHABLE)
		return CONTINUE;
	if (!round->after)
		suspect->finding = FOUND_REACHABLE;

	if (suspect->has_gc_header)
		read_bytes(&block, 2 * GC_PREFIX, object - GC_PREFIX);
	else
		read_bytes(&block.header, GC_PREFIX, object);
	if (!header__alive(&p->layout, &block.header, object, suspect->type))
		report_if_garbage(p, round->t, object);
	else
		suspect->finding =
			round->after ? FOUND_REACHABLE : examine(round, suspect, block.gc_header);
	return CONTINUE;
}

GLOBAL int look_before_finalizers(struct process_state *p, struct thread *t)
{
	struct round round = { p, t, 0, ~0ULL, 0, false };
	u64 start = bpf_ktime_get_ns(), recent;

	if (!p || !t || !t->collection.start_ns || !needs_looks(p))
		return 0;
	if (t->collection.generation < GENERATIONS - 1)
		round.collected_since_ns = p->collector.collected_ns[t->collection.generation & 1];
	/* Young garbage often holds something a little older than itself. */
	recent = p->collector.recent_ns[EXTRA_LOOKS];
	t->collection.horizon_ns =
		round.collected_since_ns < recent ? round.collected_since_ns : recent;
	t->collection.turns = gil_turns(p, t);
	p->collector.looking = true;
	round.object = p->collector.newest;
	bpf_loop(MAX_SUSPECTS, look_at_suspect, &round, 0);
	t->collection.looking_ns = bpf_ktime_get_ns() - start + 1;
	return 0;
}

GLOBAL int look_after_collection(struct process_state *p, struct thread *t)
{
	struct round round = { p, t, 0, ~0ULL, 0, true };

	if (!p || !t)
		return 0;
	round.object = p->collector.newest;
	if (t->collection.looking_ns)
		bpf_loop(MAX_SUSPECTS, look_at_suspect, &round, 0);
	for (u32 i = 0; i < GENERATIONS - 1; i++)
		if (i <= t->collection.generation)
			p->collector.collected_ns[i] = t->collection.start_ns;
	for (u32 i = EXTRA_LOOKS; i; i--)
		p->collector.recent_ns[i] = p->collector.recent_ns[i - 1];
	p->collector.recent_ns[0] = t->collection.start_ns;
	return 0;
}
