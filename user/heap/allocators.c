// SPDX-License-Identifier: BSD-2-Clause
/* Tells objects from memory that only looks like them, under each of CPython's allocators. */
#include "heap/mimalloc.h"
#include "heap/pool.h"
#include "heap/scan.h"

#define MAX_PREFIX 32
#define DEBUG_OVERHEAD 32 /* the most that -X dev adds to a block's size */
#define MAX_INLINE_VALUES ((MAX_SHARED_KEYS + 1) * (WORD + 1))

#define DEFERRED_REFCOUNT (1LL << 59) /* counts from here on carry the collector's bias */
#define MERGED_STATE 3ULL	      /* in the shared refcount of an object that no thread owns */

/* The word before a block of the GNU C library's malloc. */
#define CHUNK_FOLLOWS_USED 1ULL
#define CHUNK_MAPPED 2ULL
#define CHUNK_FLAGS 7ULL
#define CHUNK_SLACK 48

static bool is_small_refcount(u64 word)
{
	return word - 1 < LOWEST_ADDRESS - 1;
}

bool is_on_gc_list(struct reader *reader, u64 address)
{
	u64 node = address - reader->shapes.gc_header;
	u64 next = reader__word(reader, node) & ~GC_LINK_FLAGS;

	return next && (reader__word(reader, next + WORD) & ~GC_LINK_FLAGS) == node;
}

static bool is_oversized(const struct reader *reader, const struct py_type *type, u64 block_size)
{
	u64 most = type->basicsize + type__prefix(type);

	if (has_flag(type->flags, reader->shapes.flag_inline_values))
		most += MAX_INLINE_VALUES;
	return !type->itemsize && type->kind != KIND_STR &&
	       block_size > round_up(most, BLOCK_ALIGNMENT);
}

/* @header follows the collector's two links, which are pointers or, if it is untracked, flags. */
static bool has_gc_links(const u64 *header)
{
	return header[-2] ? is_gc_link(header[-2]) : header[-1] <= GC_LINK_FLAGS;
}

static int scan_block(const struct scan *scan, u64 address, const u64 *words, u64 size)
{
	bool padded = words[1] == DEBUG_PADDING;
	u64 start = padded ? BLOCK_ALIGNMENT : 0;

	for (u64 at = start; at <= start + MAX_PREFIX && at < size; at += BLOCK_ALIGNMENT) {
		u64 count = words[at / WORD], pointer = words[at / WORD + 1];
		const struct py_type *type;

		if (!is_small_refcount(count) || pointer < LOWEST_ADDRESS || pointer % WORD)
			continue;
		type = reader__type(scan->reader, pointer);
		if (!type)
			continue;
		if (type__prefix(type) != at - start || is_too_small_for(type, size) ||
		    (type->gc && !has_gc_links(&words[at / WORD])))
			return 0;
		/* Pools also hold C tables, in which a class may well follow a small number. */
		if (is_oversized(scan->reader, type, size - (padded ? DEBUG_OVERHEAD : 0)) &&
		    !(type->gc && is_on_gc_list(scan->reader, address + at)))
			return 0;
		return scan->found(scan->ctx, address + at, type);
	}
	return 0;
}

static int scan_pool(const struct scan *scan, const struct pool *pool)
{
	const struct py_shapes *shapes = &scan->reader->shapes;
	bool is_free[MAX_POOL / BLOCK_ALIGNMENT];
	int err = 0;

	pool__mark_free(pool, shapes, is_free);
	for (u32 at = shapes->pool_header; !err && at < pool->used_end; at += pool->block_size)
		if (!is_free[at / BLOCK_ALIGNMENT])
			err = scan_block(scan, pool->address + at, pool->words + at / WORD,
					 pool->block_size);
	return err;
}

/* In use, just large enough, and not swallowed by a free chunk before it. */
static bool fills_malloc_chunk(struct reader *reader, const struct object *object)
{
	u64 block = object->address - type__prefix(object->type);
	u64 word = reader__word(reader, block - WORD), chunk = word & ~CHUNK_FLAGS;
	u64 previous = reader__word(reader, block - 2 * WORD), needed;
	struct object_size size;

	if (chunk % BLOCK_ALIGNMENT || object__size(reader, object, &size))
		return false;
	needed = object_size__block(&size);
	if (chunk < needed + WORD)
		return false;
	if (word & CHUNK_MAPPED)
		return block % MEMORY_PAGE == BLOCK_ALIGNMENT && chunk % MEMORY_PAGE == 0 &&
		       chunk - needed <= MEMORY_PAGE + CHUNK_SLACK;
	if (chunk - needed > CHUNK_SLACK ||
	    !(reader__word(reader, block + chunk - WORD) & CHUNK_FOLLOWS_USED))
		return false;
	return word & CHUNK_FOLLOWS_USED ||
	       (reader__word(reader, block - previous - WORD) & ~CHUNK_FLAGS) == previous;
}

bool may_be_block(u64 address)
{
	return address >= LOWEST_ADDRESS && address < USER_SPACE_END &&
	       address % BLOCK_ALIGNMENT == 0;
}

static u64 malloc_block_size(struct reader *reader, u64 block)
{
	u64 word = reader__word(reader, block - WORD), chunk = word & ~CHUNK_FLAGS;

	if (chunk % BLOCK_ALIGNMENT || chunk < 2 * BLOCK_ALIGNMENT || chunk > MAX_LENGTH)
		return 0;
	if (word & CHUNK_MAPPED)
		return block % MEMORY_PAGE == BLOCK_ALIGNMENT && chunk % MEMORY_PAGE == 0
			       ? chunk - BLOCK_ALIGNMENT
			       : 0;
	return reader__word(reader, block + chunk - WORD) & CHUNK_FOLLOWS_USED ? chunk - WORD : 0;
}

u64 scan__block_size(struct reader *reader, u64 address)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 words[MAX_POOL_HEADER];
	struct pool pool = { .address = pool__address(&reader->layout, address), .words = words };
	const struct mapping *mapping = reader__mapping(reader, address);

	if (!mapping || !mapping_is_heap(mapping))
		return 0;
	if (memory__read(&reader->memory, pool.address, words, sizeof(words)) ||
	    !pool__parse(&pool, shapes, MAX_POOL))
		return malloc_block_size(reader, address);
	return pool__has_block(&pool, shapes, address) ? pool.block_size : 0;
}

static const struct py_type *malloc_object(struct reader *reader, u64 address, const u64 *words)
{
	struct object object;

	if (!is_small_refcount(words[0]) || words[1] < LOWEST_ADDRESS || words[1] % WORD ||
	    !reader__type(reader, words[1]) || object__read(reader, address, &object))
		return NULL;
	if (object.type->gc && is_on_gc_list(reader, address))
		return object.type;
	/* The length and first item of a tuple of classes look just like an untracked instance. */
	if (object.type->gc && (object.type->heap || object__is_tracked(reader, &object)))
		return NULL;
	return fills_malloc_chunk(reader, &object) ? object.type : NULL;
}

/* Without a GIL a header has its thread's id or 0, a free lock, and two counts. */
static bool is_plausible_header(const struct py_layout *layout, const struct object_header *header)
{
	u64 owner = header->words[0];
	s64 shared = (s64)header->words[2] >> SHARED_REFCOUNT_SHIFT;
	u32 local = header->words[1] >> 32;

	if (owner % WORD || owner >= USER_SPACE_END || (u8)(header->words[1] >> LOCK_SHIFT))
		return false;
	if (header__immortal(layout, header) || shared >= DEFERRED_REFCOUNT)
		return true;
	return local < LOWEST_ADDRESS && shared < LOWEST_ADDRESS &&
	       (owner || (!local && (header->words[2] & MERGED_STATE) == MERGED_STATE));
}

static const struct py_type *mimalloc_object(struct reader *reader, struct mimalloc_page *page,
					     u64 address, const u64 *words)
{
	const struct py_type *type;
	struct object_header header;

	if (words[3] < LOWEST_ADDRESS || words[3] % WORD)
		return NULL;
	memcpy(&header, words, sizeof(header));
	if (!header__counts(&reader->layout, &header, address) ||
	    !is_plausible_header(&reader->layout, &header))
		return NULL;
	type = reader__type(reader, words[3]);
	return type && mimalloc_page__holds(page, reader, address - type__prefix(type)) ? type
											: NULL;
}

static int scan_page(const struct scan *scan, struct mimalloc_page *page, u64 address,
		     const u64 *words)
{
	struct reader *reader = scan->reader;
	int err = 0;

	for (u64 at = 0; !err && at < MEMORY_PAGE; at += BLOCK_ALIGNMENT) {
		const struct py_type *type =
			reader->layout.free_threaded
				? mimalloc_object(reader, page, address + at, words + at / WORD)
				: malloc_object(reader, address + at, words + at / WORD);

		if (type)
			err = scan->found(scan->ctx, address + at, type);
	}
	return err;
}

int scan__window(const struct scan *scan, u64 address, const u64 *words, u64 size)
{
	const struct py_shapes *shapes = &scan->reader->shapes;
	struct mimalloc_page page = { 0 };
	int err = 0;

	for (u64 at = 0; !err && at < size;) {
		struct pool pool = { .address = address + at, .words = words + at / WORD };

		if (pool__parse(&pool, shapes, size - at)) {
			err = scan_pool(scan, &pool);
			at += pool.size;
		} else {
			err = scan_page(scan, &page, pool.address, pool.words);
			at += MEMORY_PAGE;
		}
	}
	return err;
}
