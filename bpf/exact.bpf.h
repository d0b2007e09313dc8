/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Makes hits out of the probes on every birth, death and allocation. */
#pragma once

#include "buffers.bpf.h"

#define SMALLEST_STR 41
#define POOL_SIZE 16384ULL
#define POOL_SIZE_CLASS_AT 36
#define POOL_STEP 16

static __always_inline void note_allocation(struct thread *t, u64 size)
{
	for (int i = PENDING_BLOCKS - 1; i > 0; i--) {
		t->pending.sizes[i] = t->pending.sizes[i - 1];
		t->pending.blocks[i] = t->pending.blocks[i - 1];
		t->pending.sites[i] = t->pending.sites[i - 1];
	}
	t->pending.blocks[0] = 0;
	t->pending.sizes[0] = size;
	t->resized_block = 0;
}

/* CPython announces a resized str, bytes or tuple as a birth. What it was is only known now. */
GLOBAL int note_reallocation(struct process_state *p, struct thread *t, u64 block, u64 size)
{
	if (!p || !t)
		return 0;
	note_allocation(t, size);
	if (!block)
		return 0;
	t->resized_block = block;
	t->resized_types[0] = read_pointer(block + p->layout.object_type);
	t->resized_types[1] = read_pointer(block + GC_PREFIX + p->layout.object_type);
	if (p->counts_births && !p->sees_all_deaths) {
		new_event(p, t, EVENT_MOVING, block)->other = block + GC_PREFIX;
		send_event(p, t);
	}
	return 0;
}

static __always_inline bool is_resize(const struct thread *t)
{
	return t->resized_block && t->type.traits & (TYPE_STR | TYPE_BYTES | TYPE_TUPLE) &&
	       (t->type.prefix ? t->resized_types[1] : t->resized_types[0]) == t->type_address;
}

/*
 * On 3.12 a new tuple has no length yet, and dict keys still come from the object allocator. But
 * the header of the pymalloc pool that a block lies in gives the block's size.
 */
static __always_inline bool pool_could_serve(const struct name *type, u64 object, u64 size)
{
	u64 pool = (object - type->prefix) & ~(POOL_SIZE - 1);
	struct {
		u32 size_class, next_offset, last_offset;
	} header = { 0 };
	u64 block;

	/* Under another allocator there is no such header, and perhaps no such page. */
	bpf_probe_read_user(&header, sizeof(header), (void *)(pool + POOL_SIZE_CLASS_AT));
	block = (header.size_class + 1ULL) * POOL_STEP;
	return header.last_offset != POOL_SIZE - block ||
	       (size <= block && size + POOL_STEP > block);
}

/* Whether a request for @size bytes can have been for the newborn, and not for a dict's keys. */
GLOBAL int fits_newborn(struct process_state *p, struct thread *t, u64 object, u64 size)
{
	const struct name *type;
	u64 least;

	if (!p || !t || !size)
		return false;
	type = &t->type;
	least = type->prefix + type->basicsize;
	if (type->traits & TYPE_STR)
		return size >= SMALLEST_STR;
	if (type->traits & TYPE_TUPLE && p->layout.minor < 12)
		return size == recycled_size(p, t, object);
	if (type->traits & TYPE_TUPLE && p->layout.minor == 12 &&
	    !pool_could_serve(type, object, size))
		return false;
	if (type->traits & TYPE_INT && type->traits & TYPE_FREELIST)
		return size >= least;
	if (type->itemsize || type->traits & TYPE_INLINE_VALUES)
		return size >= least;
	return size == least || size == ((least + 7) & ~7ULL);
}

/* Takes the newborn's request out of @pending, and returns its place plus one, or 0. */
GLOBAL int claim(struct process_state *p, struct thread *t, struct pending *pending,
		 struct hit *hit)
{
	if (!p || !t || !pending || !hit)
		return 0;
	for (int i = 0; i < PENDING_BLOCKS; i++) {
		if (!fits_newborn(p, t, hit->object, pending->sizes[i]))
			continue;
		hit->size = pending->sizes[i];
		hit->memory = MEMORY_ALLOCATED;
		hit->fills_block = !t->type.itemsize || t->type.traits & (TYPE_BYTES | TYPE_INT);
		pending->sizes[i] = 0;
		if (pending->blocks[i] == hit->object - t->type.prefix)
			retract_buffer(p, t, pending->blocks[i], pending->sites[i]);
		return i + 1;
	}
	return 0;
}

static __always_inline bool any_pending(const struct pending *pending)
{
	u64 any = 0;

	for (int i = 0; i < PENDING_BLOCKS; i++)
		any |= pending->sizes[i];
	return any;
}

/*
 * Requests that a birth leaves unclaimed were for buffers. But up to 3.11 a collection can run,
 * finalizers and all, between an object's allocation and its birth.
 */
GLOBAL int find_memory(struct process_state *p, struct thread *t, struct hit *hit)
{
	if (!p || !t || !hit)
		return 0;
	hit->memory = MEMORY_RECYCLED;
	if (any_pending(&t->pending))
		claim(p, t, &t->pending, hit);
	if (any_pending(&t->interrupted)) {
		if (!collecting(p, t)) {
			if (hit->memory == MEMORY_RECYCLED)
				claim(p, t, &t->interrupted, hit);
			t->interrupted = (struct pending){ 0 };
		}
	} else if (p->layout.minor < 12 && any_pending(&t->pending) && collecting(p, t)) {
		t->interrupted = t->pending;
	}
	t->pending = (struct pending){ 0 };
	return 0;
}

/* Up to 3.13.1 an object that its finalizer revives is announced again, with its count set. */
static __always_inline bool is_revival(const struct process_state *p, const struct thread *t,
				       const struct hit *hit)
{
	return p->layout.minor <= 13 && hit->memory == MEMORY_RECYCLED &&
	       (t->type.traits & (TYPE_FINALIZER | TYPE_FREELIST)) == TYPE_FINALIZER &&
	       header__counts(&p->layout, &t->header, hit->object);
}

GLOBAL int is_object(struct process_state *p, u64 address)
{
	struct object_header header = { 0 };

	/* The object, its type and the metatype. */
	for (int i = 0; i < 3; i++) {
		if (!p || address % 8 || !read_header(p, &header, address) ||
		    !header__counts(&p->layout, &header, address))
			return false;
		address = header__type(&p->layout, &header);
	}
	return read_pointer(address + p->layout.object_type) == address &&
	       read_pointer(address + p->layout.type_flags) & TPFLAGS_TYPE_SUBCLASS;
}

/* Whether the @count that a young object seems to have belongs to the next user of its block. */
GLOBAL int is_covered(struct process_state *p, u64 object, u64 count, u64 type)
{
	struct object_header header = { { count } };
	u64 link, back;

	if (!p || p->layout.free_threaded)
		return false;
	link = read_pointer(object - GC_PREFIX);
	if (header__may_be_address(&p->layout, &header) && is_object(p, count)) {
		back = read_pointer((link & ~GC_LINK_FLAGS) + sizeof(u64)) & ~GC_LINK_FLAGS;
		return back != object - GC_PREFIX;
	}
	return !is_gc_link(link) && (read_pointer(type + p->layout.type_flags) &
				     (TPFLAGS_HAVE_GC | TPFLAGS_TYPE_SUBCLASS)) == TPFLAGS_HAVE_GC;
}

/*
 * Where deaths can go unseen, each object gets one more look when it is too old to be a temporary.
 * Returns that object if it has died.
 */
static __always_inline u64 look_back(struct process_state *p, const struct thread *t,
				     const struct hit *hit)
{
	struct recent_birth old = p->recent[(hit->clock - TEMPORARY_BIRTHS - 1) % RECENT_BIRTHS];
	struct object_header header = { 0 };

	p->recent[hit->clock % RECENT_BIRTHS] =
		(struct recent_birth){ hit->object, t->type_address };
	if (!old.object || (read_header(p, &header, old.object) &&
			    header__alive(&p->layout, &header, old.object, old.type) &&
			    !is_covered(p, old.object, header.words[0], old.type)))
		return 0;
	return old.object;
}

static __always_inline int exact_birth(struct process_state *p, struct thread *t, u64 object)
{
	struct hit hit = { .object = object };

	if (!identify_object(p, t, object))
		return 0;
	hit.weight = p->counts_births;
	if (is_resize(t)) {
		hit.other = t->resized_block + t->type.prefix;
		hit.size = t->pending.sizes[0];
		hit.clock = p->clock;
		t->resized_block = t->pending.sizes[0] = 0;
		return handle_resize(p, t, &hit);
	}
	t->resized_block = 0;
	find_memory(p, t, &hit);
	if (is_revival(p, t, &hit))
		return 0;
	hit.clock = __sync_fetch_and_add(&p->clock, 1) + 1;
	if (hit.weight && !p->sees_all_deaths)
		hit.other = look_back(p, t, &hit);
	return handle_birth(p, t, &hit);
}

static __always_inline int report_death(struct process_state *p, struct thread *t, struct hit *hit)
{
	*hit = (struct hit){ .object = hit->object, .weight = 1 };
	if (!identify_object(p, t, hit->object))
		return 0;
	/* From 3.13.2 a resize is announced as the death of an object that still has its count. */
	if (t->type.traits & (TYPE_STR | TYPE_BYTES | TYPE_TUPLE) &&
	    header__refcount(&p->layout, &t->header) == 1)
		return 0;
	hit->clock = p->clock;
	return handle_death(p, t, hit);
}
