/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Makes hits out of the gate's calls. */
#pragma once

#include "exact.bpf.h"
#include "gate.h"

#define TPFLAGS_RESIZABLE (7U << 26) /* tuple, bytes and str */
/* Added to a buffer's address, so that the ledger can hold both it and an object in it. */
#define BUFFER_TAG 4

/* Where the argument registers are in a thread's saved ones. */
enum gate_argument {
	ARGUMENT_OBJECT = 7,
	ARGUMENT_OTHER = 6,
	ARGUMENT_SIZE = 2,
	ARGUMENT_CLOCK = 1,
	ARGUMENT_MESSAGE = 8,
	ARGUMENT_BACKLOG = 9,
	ARGUMENT_CODE_ERA = 10,
};

GLOBAL int read_backlog(struct process_state *p, struct thread *t, u64 address, u32 count)
{
	if (!p || !t)
		return 0;
	if (!read_bytes(t->text, GATE_BACKLOG_SIZE * sizeof(u64), address))
		return lose(p, LOSS_READ_FAILED);
	for (u32 i = 0; i < GATE_BACKLOG_SIZE && i < count; i++)
		change_tenant(p, t->text[i] & ~GATE_BACKLOG_RECYCLED,
			      t->text[i] & GATE_BACKLOG_RECYCLED);
	return 0;
}

GLOBAL int infer_death(struct process_state *p, struct thread *t, u64 object, u64 clock)
{
	if (!p || !t || !p->counts_births)
		return 0;
	if (needs_looks(p))
		report_if_garbage(p, t, object);
	new_event(p, t, EVENT_DEATH, object)->flags = FLAG_INFERRED;
	t->event.clock = clock;
	return send_event(p, t);
}

/* Settles whether a sampled object was a temporary. One that was resized may not be on record. */
GLOBAL int second_look(struct process_state *p, struct thread *t, u64 object, u64 clock)
{
	struct object_header header = { 0 };
	struct recent_birth birth;

	if (!p || !t)
		return 0;
	birth = p->recent[(clock - TEMPORARY_BIRTHS - 1) % RECENT_BIRTHS];
	if (!read_header(p, &header, object) || !header__counts(&p->layout, &header, object) ||
	    (birth.object == object && birth.type != header__type(&p->layout, &header)) ||
	    is_covered(p, object, header.words[0], header__type(&p->layout, &header)))
		return infer_death(p, t, object, clock - 1);
	new_event(p, t, EVENT_CLOCK, 0);
	return send_event(p, t);
}

/* The gate knows a revival only of an object that it follows. */
static __always_inline bool was_finalized(const struct process_state *p, const struct thread *t,
					  u64 object)
{
	return p->layout.minor <= 13 && !p->layout.free_threaded &&
	       (t->type.traits & (TYPE_GC | TYPE_FINALIZER | TYPE_FREELIST)) ==
		       (TYPE_GC | TYPE_FINALIZER) &&
	       header__counts(&p->layout, &t->header, object) &&
	       read_pointer(object - sizeof(u64)) & GC_FINALIZED;
}

static __always_inline int gate_birth(struct process_state *p, struct thread *t, struct hit *hit,
				      union gate_message message)
{
	if (message.flags & GATE_ADOPTED) {
		new_event(p, t, EVENT_NO_BUFFER, hit->object - message.header + BUFFER_TAG);
		send_event(p, t);
	}
	if (!hit->weight) {
		change_tenant(p, hit->object, false);
		return infer_death(p, t, hit->object, hit->clock - 1);
	}
	if (!identify_object(p, t, hit->object) || was_finalized(p, t, hit->object))
		return 0;
	p->recent[hit->clock % RECENT_BIRTHS] =
		(struct recent_birth){ hit->object, t->type_address };
	hit->other = 0;
	hit->memory = message.flags & GATE_ALLOCATED  ? MEMORY_ALLOCATED
		      : message.flags & GATE_RECYCLED ? MEMORY_RECYCLED
						      : MEMORY_UNSEEN;
	hit->fills_block = message.flags & GATE_ALLOCATED && message.header == t->type.prefix;
	return handle_birth(p, t, hit);
}

/* A collection also empties the freelists, whose objects died earlier and somewhere else. */
static __always_inline int gate_death(struct process_state *p, struct thread *t, struct hit *hit)
{
	if (collecting(p, t)) {
		u64 type = read_pointer(hit->object + p->layout.object_type);

		if (!(read_pointer(type + p->layout.type_flags) & TPFLAGS_HEAPTYPE))
			return infer_death(p, t, hit->object, hit->clock);
	}
	/* Its finalizer has run, and its type is of no more use. */
	t->type = (struct name){ 0 };
	return handle_death(p, t, hit);
}

/* The gate cannot tell a resized object from a bytearray's data in a dead object's block. */
GLOBAL int identify_resized(struct process_state *p, struct thread *t, u64 object)
{
	return p && t && read_header(p, &t->header, object) &&
	       header__refcount(&p->layout, &t->header) == 1 &&
	       read_pointer(header__type(&p->layout, &t->header) + p->layout.type_flags) &
		       TPFLAGS_RESIZABLE &&
	       identify_object(p, t, object);
}

static __always_inline int gate_resize(struct process_state *p, struct thread *t, struct hit *hit)
{
	if (identify_resized(p, t, hit->object))
		return handle_resize(p, t, hit);
	change_tenant(p, hit->other, false);
	return infer_death(p, t, hit->other, hit->clock);
}

static __always_inline int gate_buffer(struct process_state *p, struct thread *t, struct hit *hit,
				       union gate_message message)
{
	bool is_object =
		message.flags & GATE_RESIZING && (identify_resized(p, t, hit->object) ||
						  identify_resized(p, t, hit->object + GC_PREFIX));

	hit->object += BUFFER_TAG;
	if (!is_object)
		return handle_buffer(p, t, hit);
	event_of(p, t, EVENT_BUFFER, hit)->type = t->type.id;
	walk_stack(p, t, 0);
	return send_event(p, t);
}

GLOBAL int gate_called(struct process_state *p, struct thread *t)
{
	union gate_message message;
	struct hit hit = { 0 };
	u64 backlog;

	if (!p || !t || t->registers[ARGUMENT_BACKLOG] >> GATE_MAGIC_SHIFT != GATE_MAGIC)
		return 0;
	message.word = t->registers[ARGUMENT_MESSAGE];
	if (message.call == GATE_MAPPED) {
		new_event(p, t, EVENT_GATE_MAPPED, 0);
		return send_event(p, t);
	}
	hit.object = t->registers[ARGUMENT_OBJECT];
	hit.other = t->registers[ARGUMENT_OTHER];
	hit.size = t->registers[ARGUMENT_SIZE];
	hit.weight = message.weight;
	t->code_era = t->registers[ARGUMENT_CODE_ERA];
	p->clock = hit.clock = t->registers[ARGUMENT_CLOCK];
	backlog = t->registers[ARGUMENT_BACKLOG] & ((1ULL << GATE_MAGIC_SHIFT) - 1);
	settle_int(p, t);
	if (message.backlog)
		read_backlog(p, t, backlog, message.backlog);
	if (hit.other && (message.call == GATE_BIRTH || message.call == GATE_LOOK))
		second_look(p, t, hit.other, hit.clock);

	switch (message.call) {
	case GATE_BIRTH:
		return gate_birth(p, t, &hit, message);
	case GATE_DEATH:
		return gate_death(p, t, &hit);
	case GATE_DYING:
		return report_death(p, t, &hit);
	case GATE_RESIZE:
		return gate_resize(p, t, &hit);
	case GATE_BUFFER:
		return gate_buffer(p, t, &hit, message);
	case GATE_RELEASE:
		return infer_death(p, t, hit.object + BUFFER_TAG, hit.clock);
	case GATE_ID:
		return handle_id(p, t, &hit);
	}
	return 0;
}
