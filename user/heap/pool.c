// SPDX-License-Identifier: BSD-2-Clause
#include "heap/pool.h"

#include "python/memory.h"

#define SIZE_CLASSES 32

u64 pool__address(const struct py_layout *layout, u64 address)
{
	return address - address % (layout->minor < 10 ? MEMORY_PAGE : MAX_POOL);
}

static u32 half_word(const u64 *words, s32 offset)
{
	u32 value;

	memcpy(&value, (const char *)words + offset, sizeof(value));
	return value;
}

bool pool__parse(struct pool *pool, const struct py_shapes *shapes, u64 room)
{
	u32 class;

	if (shapes->pool_header == ABSENT)
		return false;
	class = half_word(pool->words, shapes->pool_size_class);
	pool->block_size = (class + 1) * BLOCK_ALIGNMENT;
	pool->size = half_word(pool->words, shapes->pool_last_offset) + pool->block_size;
	pool->used_end = half_word(pool->words, shapes->pool_next_offset);
	return class < SIZE_CLASSES && (pool->size == MEMORY_PAGE || pool->size == MAX_POOL) &&
	       pool->size <= room && pool->address % pool->size == 0 &&
	       pool->used_end <= pool->size && pool->used_end > (u32)shapes->pool_header &&
	       (pool->used_end - shapes->pool_header) % pool->block_size == 0;
}

bool pool__has_block(const struct pool *pool, const struct py_shapes *shapes, u64 address)
{
	u64 offset = address - pool->address - shapes->pool_header;

	return offset < pool->used_end - (u64)shapes->pool_header && offset % pool->block_size == 0;
}

/* A block that realloc() left behind still has a live object's header: only this list tells. */
void pool__mark_free(const struct pool *pool, const struct py_shapes *shapes, bool *is_free)
{
	u64 offset = pool->words[shapes->pool_free_list / WORD] - pool->address;

	memset(is_free, 0, pool->size / BLOCK_ALIGNMENT);
	while (offset < pool->size && !is_free[offset / BLOCK_ALIGNMENT]) {
		is_free[offset / BLOCK_ALIGNMENT] = true;
		offset = pool->words[offset / WORD] - pool->address;
	}
}
