/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * The handlers. Exact and sampled tracing differ only in how a hit reaches them and in its weight.
 * For a birth, a resize or a death, call identify_object() first.
 */
#pragma once

#include "collector.bpf.h"
#include "ids.bpf.h"
#include "value.bpf.h"

enum hit_memory {
	MEMORY_UNSEEN,	  /* the allocator was not watched */
	MEMORY_ALLOCATED, /* size is what it was asked for */
	MEMORY_RECYCLED,  /* it was not asked */
};

struct hit {
	u64 object;
	u64 other; /* as in struct event */
	u64 size;
	u64 clock;
	u32 weight; /* 0: not counted, but it still ends the address's last tenant */
	u16 memory;
	bool fills_block; /* the block is known to be this object's alone */
};

static __always_inline struct event *event_of(const struct process_state *p, struct thread *t,
					      enum event_kind kind, const struct hit *hit)
{
	struct event *event = new_event(p, t, kind, hit->object);

	event->other = hit->other;
	event->size = hit->size;
	event->clock = hit->clock;
	event->weight = hit->weight;
	return event;
}

/* The size of the block of a newborn that did not come from the allocator. */
static __always_inline u64 recycled_size(const struct process_state *p, const struct thread *t,
					 u64 object)
{
	const struct name *type = &t->type;
	u64 items = type->traits & TYPE_INT ? 1 : 0;

	if (type->traits & (TYPE_TUPLE | TYPE_FRAME) && type->itemsize)
		items = read_pointer(object + p->layout.var_size);
	return (type->prefix + type->basicsize + items * type->itemsize + 7) & ~7ULL;
}

/* Freelists take short tuples and ints of one digit, which may be padded to the size of two. */
static __always_inline bool freelist_could_serve(const struct process_state *p, struct thread *t,
						 const struct hit *hit)
{
	const struct name *type = &t->type;
	u64 item_bytes = hit->size - type->prefix - type->basicsize;

	if (type->traits & TYPE_TUPLE)
		return item_bytes && item_bytes <= p->longest_free_tuple * type->itemsize;
	if (!(type->traits & TYPE_INT))
		return true;
	if (item_bytes == 2 * type->itemsize)
		t->unsettled_int = hit->object;
	return item_bytes == type->itemsize;
}

/* An int has no length yet at its birth, so the thread's next hit says what it was. */
static __always_inline void settle_int(struct process_state *p, struct thread *t)
{
	u64 object = t->unsettled_int;

	if (!object)
		return;
	t->unsettled_int = 0;
	if (read_pointer(object + p->layout.int_size) >> INT_TAG_BITS == 1) {
		new_event(p, t, EVENT_FREELIST_MISS, object);
		send_event(p, t);
	}
}

GLOBAL int handle_birth(struct process_state *p, struct thread *t, struct hit *hit)
{
	struct event *event;
	bool from_freelist;

	if (!p || !t || !hit)
		return 0;
	settle_int(p, t);
	from_freelist = t->type.traits & TYPE_FREELIST && hit->memory == MEMORY_RECYCLED;
	change_tenant(p, hit->object, from_freelist);
	if (t->type.traits & TYPE_NAMES_OTHERS && p->sees_all_births)
		forget_name(p, hit->object);
	if (needs_looks(p)) {
		report_if_garbage(p, t, hit->object);
		if (hit->weight)
			add_suspect(p, t, hit->object);
	}
	if (!hit->weight) {
		if (p->sees_all_births || !p->counts_births)
			return 0;
		event_of(p, t, EVENT_DEATH, hit)->flags = FLAG_INFERRED;
		t->event.clock--;
		return send_event(p, t);
	}
	event = event_of(p, t, EVENT_BIRTH, hit);
	event->type = t->type.id;
	if (hit->memory != MEMORY_ALLOCATED)
		event->size = recycled_size(p, t, hit->object);
	if (from_freelist)
		event->flags = FLAG_FREELIST_TYPE | FLAG_FREELIST_HIT;
	else if (t->type.traits & TYPE_FREELIST && hit->memory == MEMORY_ALLOCATED &&
		 freelist_could_serve(p, t, hit))
		event->flags = FLAG_FREELIST_TYPE;
	if ((t->type.traits & (TYPE_GC | TYPE_NAMES_OTHERS)) == TYPE_GC)
		event->flags |= FLAG_COLLECTABLE;
	if (hit->fills_block || event->flags & FLAG_COLLECTABLE || t->type.traits & TYPE_FREELIST)
		event->flags |= FLAG_OWN_BLOCK;
	event->prefix = t->type.prefix;
	walk_stack(p, t, 0);
	return send_event(p, t);
}

GLOBAL int handle_resize(struct process_state *p, struct thread *t, struct hit *hit)
{
	if (!p || !t || !hit)
		return 0;
	if (hit->object != hit->other)
		change_tenant(p, hit->object, false);
	if (!p->counts_births)
		return 0;
	if (needs_looks(p)) {
		acquit(p, t, hit->other);
		report_if_garbage(p, t, hit->object);
		add_suspect(p, t, hit->object);
	}
	event_of(p, t, EVENT_RESIZE, hit)->type = t->type.id;
	if (p->death_stacks)
		walk_stack(p, t, 0);
	return send_event(p, t);
}

GLOBAL int handle_death(struct process_state *p, struct thread *t, struct hit *hit)
{
	const struct id_history *history;
	bool had_id;

	if (!p || !t || !hit)
		return 0;
	settle_int(p, t);
	history = find_history(p, hit->object);
	had_id = history && history->tenant_has_id;
	if (!had_id && !p->counts_births)
		return 0;
	event_of(p, t, EVENT_DEATH, hit)->type = t->type.id;
	blame_collector(p, t);
	if (t->type.traits & TYPE_FINALIZER)
		t->event.flags |= FLAG_MAY_REVIVE;
	if (had_id)
		t->event.flags |= FLAG_HAD_ID;
	if (had_id || p->death_stacks)
		walk_stack(p, t, 0);
	return send_with_value(p, t);
}

/* Memory that is no object. Its end is an EVENT_DEATH with nothing but the address. */
GLOBAL int handle_buffer(struct process_state *p, struct thread *t, struct hit *hit)
{
	if (!p || !t || !hit)
		return 0;
	event_of(p, t, EVENT_BUFFER, hit);
	walk_stack(p, t, 0);
	return send_event(p, t);
}

/* Only hit->other, the int that id() is about to return, need be set: its value is the object. */
GLOBAL int handle_id(struct process_state *p, struct thread *t, struct hit *hit)
{
	u64 int_type;
	s64 id = 0;

	if (!p || !t || !hit)
		return 0;
	if (!read_int(p, t, hit->other, &id))
		return lose(p, LOSS_READ_FAILED);
	int_type = FIELD(u64, t->text, p->layout.object_type);
	hit->object = id;
	if (!identify_object(p, t, id))
		return 0;
	event_of(p, t, EVENT_ID, hit)->type = t->type.id;
	t->event.weight = 1;
	t->event.flags = sharing_flags(p, t, id);
	walk_stack(p, t, ID_CONTEXT_FRAMES);
	judge_id(p, t, int_type);
	return send_with_value(p, t);
}

/* Objects that the interpreter tears down were alive at the exit, so nothing later counts. */
GLOBAL int handle_shutdown(struct process_state *p, struct thread *t)
{
	if (!p || !t)
		return 0;
	p->active = false;
	new_event(p, t, EVENT_SHUTDOWN, 0);
	p->reading_missed = !send_event(p, t) || !wait_for(t, &p->released);
	return p->reading_missed ? lose(p, LOSS_READ_FAILED) : 0;
}
