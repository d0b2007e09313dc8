/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Memory that is no object, in exact mode. One site gives the size of a request, and the first
 * SITE_BLOCK that the thread then reaches gives its address.
 */
#pragma once

#include "hit.bpf.h"
#include "site.h"

#define LARGEST_POOLED_BLOCK 512
#define HOLDER_WORDS 8

/* A hook around the allocator hides frees from the sites, or hands out other addresses. */
static __always_inline bool allocator_is_known(struct process_state *p)
{
	u64 function = read_pointer(p->buffer_free_pointer);

	if (function != p->buffer_frees[0] && function != p->buffer_frees[1])
		p->sees_buffers = false;
	return p->sees_buffers;
}

static __always_inline int note_request(struct process_state *p, struct thread *t,
					enum request_kind kind, u64 old_block, u64 size)
{
	bool wanted = p->sees_buffers && (kind == REQUEST_BUFFER || p->layout.minor < 13);

	t->request = (struct request){ old_block, size, wanted ? kind : REQUEST_NONE };
	t->moving_block = kind == REQUEST_OBJECT ? old_block : 0;
	return 0;
}

/* If the block was an object whose death went unseen, this ends that too. */
GLOBAL int handle_free(struct process_state *p, struct thread *t, u64 block)
{
	if (!p || !t || !block)
		return 0;
	new_event(p, t, EVENT_DEATH, block)->flags = FLAG_INFERRED;
	if (t->collection.start_ns)
		blame_collector_for_free(p, t);
	return send_event(p, t);
}

static __always_inline int announce_buffer(struct process_state *p, struct thread *t, u64 block,
					   u64 size, u64 old_block)
{
	struct hit hit = { block, old_block, size, p->clock, .weight = 1 };

	return handle_buffer(p, t, &hit);
}

/* The registers that a callee saves: rbx, rbp and r12 to r15. */
static const u8 kept_registers[] = { 3, 5, 12, 13, 14, 15 };

GLOBAL u64 find_holder(struct thread *t, u64 owner, u64 block)
{
	if (!t || owner < PAGE_SIZE || !read_bytes(t->text, HOLDER_WORDS * 8, owner))
		return 0;
	for (int i = 0; i < HOLDER_WORDS; i++)
		if (t->text[i] == block)
			return owner + i * 8;
	return 0;
}

/*
 * A large block goes straight from libc's realloc to the caller, and an extension module has no
 * sites. But the caller has the block's owner at hand, and puts the result where the block was. So
 * the buffer is announced where it is, and moved at the thread's next hit.
 */
GLOBAL int note_growth(struct process_state *p, struct thread *t, u64 block, u64 size)
{
	if (!p || !t)
		return 0;
	note_request(p, t, REQUEST_BUFFER, block, size);
	if (!block || size <= LARGEST_POOLED_BLOCK || !p->sees_buffers || !allocator_is_known(p))
		return 0;
	for (u32 i = 0; i < ARRAY_SIZE(kept_registers) && !t->holder; i++)
		t->holder = find_holder(t, t->registers[at_most(kept_registers[i], REGISTERS - 1)],
					block);
	if (!t->holder)
		return handle_free(p, t, block);
	t->held_block = block;
	t->held_size = size;
	return announce_buffer(p, t, block, size, 0);
}

GLOBAL int settle_growth(struct process_state *p, struct thread *t, u64 block)
{
	struct event *event;

	if (!p || !t)
		return 0;
	t->holder = t->request.kind = 0;
	if (!block)
		return handle_free(p, t, t->held_block);
	if (block == t->held_block)
		return 0;
	event = new_event(p, t, EVENT_RESIZE, block);
	event->other = t->held_block;
	event->size = t->held_size;
	return send_event(p, t);
}

/* Whatever the last request was for, it has returned by now. */
static __always_inline void end_request(struct process_state *p, struct thread *t)
{
	t->request.kind = REQUEST_NONE;
	if (t->holder)
		settle_growth(p, t, read_pointer(t->holder));
}

static __always_inline int note_free(struct process_state *p, struct thread *t, u64 block)
{
	/* This may be realloc's own doing, and the object in the block then lives on. */
	if (block == t->moving_block)
		return 0;
	if (t->holder)
		end_request(p, t);
	return handle_free(p, t, block);
}

/*
 * A block of the object allocator is taken for a buffer until an object is born in it. From then on
 * its site is known to make objects, unless it serves many callers: those have sites of their own
 * for small blocks.
 */
static __always_inline bool may_be_buffer(const struct process_state *p, u64 size, u64 site)
{
	if (site == SHARED_BLOCK_SITE)
		return size > LARGEST_POOLED_BLOCK;
	return !p->makes_objects[at_most(site, MAX_BLOCK_SITES - 1)];
}

GLOBAL int handle_block(struct process_state *p, struct thread *t, u64 block, u64 site)
{
	struct request request;

	if (!p || !t || !block || t->request.kind == REQUEST_NONE)
		return 0;
	if (t->holder)
		return settle_growth(p, t, block);
	request = t->request;
	if (block == t->moving_block)
		t->moving_block = 0;
	if (request.kind == REQUEST_OBJECT && !may_be_buffer(p, request.size, site)) {
		if (site != SHARED_BLOCK_SITE)
			t->request.kind = REQUEST_NONE;
		return 0;
	}
	t->request.kind = REQUEST_NONE;
	if (!allocator_is_known(p))
		return 0;
	if (request.kind == REQUEST_BUFFER) {
		handle_free(p, t, request.old_block);
		return announce_buffer(p, t, block, request.size, 0);
	}
	if (!request.old_block) {
		t->pending.blocks[0] = block;
		t->pending.sites[0] = site;
	}
	return announce_buffer(p, t, block, request.size, request.old_block);
}

/* An object is being born in a block that handle_block() announced. */
GLOBAL int retract_buffer(struct process_state *p, struct thread *t, u64 block, u64 site)
{
	if (!p || !t)
		return 0;
	p->makes_objects[at_most(site, MAX_BLOCK_SITES - 1)] = true;
	new_event(p, t, EVENT_NO_BUFFER, block);
	return send_event(p, t);
}
