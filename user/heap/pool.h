/* SPDX-License-Identifier: BSD-2-Clause */
/* A pool of pymalloc, which holds small blocks of one size. */
#pragma once

#include "python/type.h"

#define BLOCK_ALIGNMENT 16ULL
#define MAX_POOL 16384
#define MAX_POOL_HEADER 8 /* words */

struct pool {
	u64 address;
	const u64 *words; /* a copy of at least its header */
	u32 size;
	u32 block_size;
	u32 used_end;
};

/* Where the pool that holds @address would begin. */
u64 pool__address(const struct py_layout *layout, u64 address);

/* Fills in the rest from address and words. False if that is no pool of at most @room bytes. */
bool pool__parse(struct pool *pool, const struct py_shapes *shapes, u64 room);

/* Whether a block begins at @address. It may be a free one. */
bool pool__has_block(const struct pool *pool, const struct py_shapes *shapes, u64 address);

/* Some types that the collector does not know, such as str, allocate less than their basic size. */
static inline bool is_too_small_for(const struct py_type *type, u64 block_size)
{
	return type->gc && block_size < type__prefix(type) + (u64)type->basicsize;
}

/* Needs a copy of the whole pool. @is_free has a place for every BLOCK_ALIGNMENT bytes. */
void pool__mark_free(const struct pool *pool, const struct py_shapes *shapes, bool *is_free);
