// SPDX-License-Identifier: BSD-2-Clause
/* Tells objects from memory that only looks like them, under each of CPython's allocators. */
#include "heap/mimalloc.h"
#include "heap/scan.h"

#define ALIGNMENT 16ULL
#define SIZE_CLASSES 32
#define MAX_POOL 16384
#define MAX_POOL_HEADER 8 /* words */
#define MAX_PREFIX 32
#define DEBUG_PADDING 0xfdfdfdfdfdfdfd6fULL /* the second word of a block under -X dev */
#define DEBUG_OVERHEAD 32		    /* the most that this adds to its size */
#define MAX_INLINE_VALUES ((MAX_SHARED_KEYS + 1) * (WORD + 1))

/* The lowest address at which a program is linked: a larger count may be a pointer. */
#define SMALL_REFCOUNT 0x400000

#define DEFERRED_REFCOUNT (1LL << 59) /* counts from here on carry the collector's bias */
#define GC_LINK_FLAGS 3ULL
#define MERGED_STATE 3ULL /* in the shared refcount of an object that no thread owns */

/* The word before a block of the GNU C library's malloc. */
#define CHUNK_FOLLOWS_USED 1ULL
#define CHUNK_MAPPED 2ULL
#define CHUNK_FLAGS 7ULL
#define CHUNK_SLACK 48

struct pool {
	u64 address;
	const u64 *words;
	u32 size;
	u32 block_size;
	u32 used_end;
};

static bool is_small_refcount(u64 word)
{
	return word - 1 < SMALL_REFCOUNT - 1;
}

static u32 half_word(const u64 *words, s32 offset)
{
	u32 value;

	memcpy(&value, (const char *)words + offset, sizeof(value));
	return value;
}

static bool read_pool(const struct py_shapes *shapes, u64 room, struct pool *pool)
{
	u32 class = half_word(pool->words, shapes->pool_size_class);

	pool->block_size = (class + 1) * ALIGNMENT;
	pool->size = half_word(pool->words, shapes->pool_last_offset) + pool->block_size;
	pool->used_end = half_word(pool->words, shapes->pool_next_offset);
	return class < SIZE_CLASSES && (pool->size == MEMORY_PAGE || pool->size == MAX_POOL) &&
	       pool->size <= room && pool->address % pool->size == 0 &&
	       pool->used_end <= pool->size && pool->used_end > (u32)shapes->pool_header &&
	       (pool->used_end - shapes->pool_header) % pool->block_size == 0;
}

/* A block that realloc() left behind still has a live object's header: only this list tells. */
static void mark_free_blocks(const struct py_shapes *shapes, const struct pool *pool, bool *is_free)
{
	u64 offset = pool->words[shapes->pool_free_list / WORD] - pool->address;

	memset(is_free, 0, pool->size / ALIGNMENT);
	while (offset < pool->size && !is_free[offset / ALIGNMENT]) {
		is_free[offset / ALIGNMENT] = true;
		offset = pool->words[offset / WORD] - pool->address;
	}
}

static bool is_on_gc_list(struct reader *reader, u64 address)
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
	return !type->itemsize && type->kind != KIND_STR && block_size > round_up(most, ALIGNMENT);
}

/* @header follows the collector's two links, which are pointers or, if it is untracked, flags. */
static bool has_gc_links(const u64 *header)
{
	u64 next = header[-2] & ~GC_LINK_FLAGS;

	return next ? next % WORD == 0 && next >= SMALL_REFCOUNT && next < USER_SPACE_END
		    : header[-1] <= GC_LINK_FLAGS;
}

static int scan_block(const struct scan *scan, u64 address, const u64 *words, u64 size)
{
	bool padded = words[1] == DEBUG_PADDING;
	u64 start = padded ? ALIGNMENT : 0;

	for (u64 at = start; at <= start + MAX_PREFIX && at < size; at += ALIGNMENT) {
		u64 count = words[at / WORD], pointer = words[at / WORD + 1];
		const struct py_type *type;

		if (!is_small_refcount(count) || pointer < SMALL_REFCOUNT || pointer % WORD)
			continue;
		type = reader__type(scan->reader, pointer);
		if (!type)
			continue;
		if (type__prefix(type) != at - start ||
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
	bool is_free[MAX_POOL / ALIGNMENT];
	int err = 0;

	mark_free_blocks(shapes, pool, is_free);
	for (u32 at = shapes->pool_header; !err && at < pool->used_end; at += pool->block_size)
		if (!is_free[at / ALIGNMENT])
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

	if (chunk % ALIGNMENT || object__size(reader, object, &size))
		return false;
	needed = object_size__block(&size);
	if (chunk < needed + WORD)
		return false;
	if (word & CHUNK_MAPPED)
		return block % MEMORY_PAGE == ALIGNMENT && chunk % MEMORY_PAGE == 0 &&
		       chunk - needed <= MEMORY_PAGE + CHUNK_SLACK;
	if (chunk - needed > CHUNK_SLACK ||
	    !(reader__word(reader, block + chunk - WORD) & CHUNK_FOLLOWS_USED))
		return false;
	return word & CHUNK_FOLLOWS_USED ||
	       (reader__word(reader, block - previous - WORD) & ~CHUNK_FLAGS) == previous;
}

bool may_be_block(u64 address)
{
	return address >= SMALL_REFCOUNT && address < USER_SPACE_END && address % ALIGNMENT == 0;
}

static u64 malloc_block_size(struct reader *reader, u64 block)
{
	u64 word = reader__word(reader, block - WORD), chunk = word & ~CHUNK_FLAGS;

	if (chunk % ALIGNMENT || chunk < 2 * ALIGNMENT || chunk > MAX_LENGTH)
		return 0;
	if (word & CHUNK_MAPPED)
		return block % MEMORY_PAGE == ALIGNMENT && chunk % MEMORY_PAGE == 0
			       ? chunk - ALIGNMENT
			       : 0;
	return reader__word(reader, block + chunk - WORD) & CHUNK_FOLLOWS_USED ? chunk - WORD : 0;
}

u64 scan__block_size(struct reader *reader, u64 address)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 size = reader->layout.minor < 10 ? MEMORY_PAGE : MAX_POOL, words[MAX_POOL_HEADER];
	struct pool pool = { .address = address - address % size, .words = words };
	const struct mapping *mapping = reader__mapping(reader, address);
	u64 offset = address - pool.address - shapes->pool_header;

	if (!mapping || !mapping_is_heap(mapping))
		return 0;
	if (shapes->pool_header == ABSENT ||
	    memory__read(&reader->memory, pool.address, words, sizeof(words)) ||
	    !read_pool(shapes, size, &pool))
		return malloc_block_size(reader, address);
	return offset < pool.used_end && offset % pool.block_size == 0 ? pool.block_size : 0;
}

static const struct py_type *malloc_object(struct reader *reader, u64 address, const u64 *words)
{
	struct object object;

	if (!is_small_refcount(words[0]) || words[1] < SMALL_REFCOUNT || words[1] % WORD ||
	    !reader__type(reader, words[1]) || object__read(reader, address, &object))
		return NULL;
	if (object.type->gc && is_on_gc_list(reader, address))
		return object.type;
	/* The length and first item of a tuple of classes look just like an untracked instance. */
	if (object.type->gc && (object.type->heap || object__is_tracked(reader, &object)))
		return NULL;
	return fills_malloc_chunk(reader, &object) ? object.type : NULL;
}

/* @block is where an object would begin, with its prefix. */
static bool is_mimalloc_block(struct reader *reader, struct mimalloc_page *page, u64 block)
{
	return mimalloc_page__holds(page, reader, block) ||
	       (reader__word(reader, block - WORD) == DEBUG_PADDING &&
		mimalloc_page__holds(page, reader, block - ALIGNMENT));
}

/* Without a GIL a header has its thread's id or 0, a free lock, and two counts. */
static bool is_plausible_header(const struct py_layout *layout, const struct object_header *header)
{
	u64 owner = header->words[0];
	s64 shared = (s64)header->words[2] >> SHARED_REFCOUNT_SHIFT;
	u32 local = header->words[1] >> 32;

	if (owner % WORD || owner >= USER_SPACE_END || (u8)(header->words[1] >> 16))
		return false;
	if (header__immortal(layout, header) || shared >= DEFERRED_REFCOUNT)
		return true;
	return local < SMALL_REFCOUNT && shared < SMALL_REFCOUNT &&
	       (owner || (!local && (header->words[2] & MERGED_STATE) == MERGED_STATE));
}

static const struct py_type *mimalloc_object(struct reader *reader, struct mimalloc_page *page,
					     u64 address, const u64 *words)
{
	const struct py_type *type;
	struct object_header header;

	if (words[3] < SMALL_REFCOUNT || words[3] % WORD)
		return NULL;
	memcpy(&header, words, sizeof(header));
	if (!header__counts(&reader->layout, &header, address) ||
	    !is_plausible_header(&reader->layout, &header))
		return NULL;
	type = reader__type(reader, words[3]);
	return type && is_mimalloc_block(reader, page, address - type__prefix(type)) ? type : NULL;
}

static int scan_page(const struct scan *scan, struct mimalloc_page *page, u64 address,
		     const u64 *words)
{
	struct reader *reader = scan->reader;
	int err = 0;

	for (u64 at = 0; !err && at < MEMORY_PAGE; at += ALIGNMENT) {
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

		if (shapes->pool_header != ABSENT && read_pool(shapes, size - at, &pool)) {
			err = scan_pool(scan, &pool);
			at += pool.size;
		} else {
			err = scan_page(scan, &page, pool.address, pool.words);
			at += MEMORY_PAGE;
		}
	}
	return err;
}
