/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * The id history. A call of id() is judged here, while its thread stands in the probe: weakref
 * callbacks release ints during a death, so a later look from user space would be a race.
 */
#pragma once

#include "variable.bpf.h"

#define INT_DIGIT_BITS 30
#define INT_TAG_BITS 3
#define INT_TAG_NEGATIVE 2
#define SMALL_INT_MIN (-5)
#define STR_INTERNED_MASK 3

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_ID_ADDRESSES);
	__type(key, struct address_key);
	__type(value, struct id_history);
} id_histories SEC(".maps");

static __always_inline struct id_history *find_history(const struct process_state *p, u64 address)
{
	struct address_key key = key_of(p, address);

	return p->has_ids ? bpf_map_lookup_elem(&id_histories, &key) : NULL;
}

static OWN_FRAME struct id_history *get_history(struct process_state *p, u64 address)
{
	struct address_key key = key_of(p, address);
	struct id_history *history = find_history(p, address), blank;

	if (history)
		return history;
	__builtin_memset(&blank, 0, sizeof(blank));
	p->has_ids = true;
	bpf_map_update_elem(&id_histories, &key, &blank, BPF_NOEXIST);
	return find_history(p, address);
}

/* Another object now lives at @address. */
static OWN_FRAME void change_tenant(const struct process_state *p, u64 address, bool by_freelist)
{
	struct id_history *history = find_history(p, address);
	struct address_key key = key_of(p, address);

	if (!history)
		return;
	if (!history->had_id) {
		bpf_map_delete_elem(&id_histories, &key);
		return;
	}
	history->carries = 0;
	/* The gate tells us only of the first successor. */
	if (history->tenant_has_id || p->sees_all_births)
		history->handed_by_freelist = by_freelist;
	if (history->tenant_has_id) {
		history->tenant_has_id = false;
		history->stale = (1 << ID_INTS) - 1;
	}
}

/* Reads an int of at most two digits, as every address and every small int is. */
GLOBAL int read_int(struct process_state *p, struct thread *t, u64 object, s64 *value)
{
	s64 digits, sign;
	u64 magnitude;

	if (!p || !t || !value ||
	    !read_bytes(t->text, at_most(p->layout.int_digits + 8, sizeof(t->text)), object))
		return false;
	digits = FIELD(s64, t->text, p->layout.int_size);
	if (p->layout.minor >= 12) {
		sign = (digits & 3) == INT_TAG_NEGATIVE ? -1 : 1;
		digits >>= INT_TAG_BITS;
	} else {
		sign = digits < 0 ? -1 : 1;
		digits *= sign;
	}
	magnitude = digits > 0 ? FIELD(u32, t->text, p->layout.int_digits) : 0;
	if (digits == 2)
		magnitude |= (u64)FIELD(u32, t->text, p->layout.int_digits + 4) << INT_DIGIT_BITS;
	*value = sign * (s64)magnitude;
	return digits <= 2;
}

/* The refcount of an int that id() returned for @id, or 0 if it has died. */
GLOBAL int id_int_references(struct process_state *p, u64 object, u64 id, u64 int_type)
{
	const struct id_history *history;
	struct object_header header = { 0 };

	if (!p || !object)
		return 0;
	history = find_history(p, object);
	if (!history || history->carries != id || !read_header(p, &header, object) ||
	    !header__alive(&p->layout, &header, object, int_type))
		return 0;
	return header__refcount(&p->layout, &header) == 1 ? 1 : 2;
}

/* The same for an int that a scan found. Its birth was not seen, so it is known by its value. */
GLOBAL int scanned_int_references(struct process_state *p, struct thread *t, u64 object,
				  u64 int_type)
{
	struct object_header header = { 0 };
	s64 value = 0;

	if (!p || !t || !object || !read_header(p, &header, object) ||
	    !header__alive(&p->layout, &header, object, int_type) ||
	    !read_int(p, t, object, &value) || (u64)value != t->event.object)
		return 0;
	return header__refcount(&p->layout, &header) == 1 ? 1 : 2;
}

/* Forgets the ints that have died, and looks for a stale one that the program can still use. */
GLOBAL int review_ints(struct process_state *p, struct thread *t, struct id_history *history,
		       u64 int_type)
{
	if (!p || !t || !history)
		return 0;
	for (u32 slot = 0; slot < ID_INTS; slot++) {
		u64 object = history->ints[slot];
		int references;

		if (object == t->event.other)
			references = 0;
		else if (history->scanned & 1 << slot)
			references = scanned_int_references(p, t, object, int_type);
		else
			references = id_int_references(p, object, t->event.object, int_type);
		if (!references)
			history->ints[slot] = 0;
		else if (t->event.verdict == ID_REUSE && history->stale & 1 << slot &&
			 (references > 1 || !result_replaces(p, t, object))) {
			t->event.verdict = ID_COLLISION;
			t->event.stale_slot = slot;
			t->event.size = object;
			t->event.flags |= history->scanned & 1 << slot ? FLAG_FROM_SCAN : 0;
		}
	}
	return 0;
}

/* A dict keeps the first of equal keys, so when all are alive the old ints stay. */
static __always_inline u32 keep_int(struct id_history *history, u64 object)
{
	u32 slot = 0;

	while (slot < ID_INTS - 1 && history->ints[slot])
		slot++;
	history->forgot_int |= history->ints[slot] != 0;
	history->ints[slot] = object;
	history->stale &= ~(1 << slot);
	history->scanned &= ~(1 << slot);
	return slot;
}

/* Completes t->event, whose stack is walked, with the verdict. */
GLOBAL int judge_id(struct process_state *p, struct thread *t, u64 int_type)
{
	struct id_history *history, *carrier;
	struct event *event;

	if (!p || !t)
		return 0;
	event = &t->event;
	history = get_history(p, event->object);
	carrier = get_history(p, event->other);
	if (!history || !carrier)
		return lose(p, LOSS_ID_HISTORY_FULL);
	event->verdict = history->tenant_has_id ? ID_SHARED : history->had_id ? ID_REUSE : ID_FIRST;
	if (event->verdict == ID_REUSE && history->handed_by_freelist &&
	    t->type.traits & TYPE_FREELIST)
		event->flags |= FLAG_FREELIST_HIT;
	review_ints(p, t, history, int_type);
	/* The int that there was no room for may have made this a collision. */
	if (event->verdict == ID_REUSE && history->forgot_int) {
		history->forgot_int = false;
		lose(p, LOSS_ID_HISTORY_FULL);
	}
	event->int_slot = keep_int(history, event->other);
	history->had_id = history->tenant_has_id = true;
	carrier->carries = event->object;
	return 0;
}

/* Why many places may share the identified object. */
GLOBAL int sharing_flags(struct process_state *p, struct thread *t, u64 object)
{
	u32 flags, state = 0;
	s64 value = 0;

	if (!p || !t)
		return 0;
	flags = header__immortal(&p->layout, &t->header) ? FLAG_IMMORTAL : 0;
	if (t->type.traits & TYPE_INT && read_int(p, t, object, &value) && value >= SMALL_INT_MIN &&
	    value <= p->layout.small_int_max)
		flags |= FLAG_SMALL_INT;
	if (t->type.traits & TYPE_STR && read_value(&state, object + p->layout.str_state) &&
	    state & STR_INTERNED_MASK)
		flags |= FLAG_INTERNED;
	return flags;
}
