// SPDX-License-Identifier: BSD-2-Clause
/* An aligned segment begins with a table of its slices. One or more slices make a page. */
#include "heap/mimalloc.h"

#include "heap/scan.h"

#define LIST_FLAGS 3ULL

/* mimalloc staggers pages of small blocks, so that they do not compete for cache lines. */
static u64 skipped_blocks(u64 block_size)
{
	if (block_size <= 64)
		return 3;
	return block_size <= 512;
}

/* A debug build encodes the links, which ends the walk. It also overwrites what it frees. */
static void mark_free_blocks(struct mimalloc_page *page, struct reader *reader, u64 head)
{
	u64 offset = (reader__word(reader, head) & ~LIST_FLAGS) - page->start;

	while (offset < page->size && !page->is_free[offset / page->block_size]) {
		page->is_free[offset / page->block_size] = true;
		offset = reader__word(reader, page->start + offset) - page->start;
	}
}

static void read_page(struct mimalloc_page *page, struct reader *reader, u64 address)
{
	const struct py_shapes *shapes = &reader->shapes;
	struct memory *memory = &reader->memory;
	u64 slice_size = shapes->slice_size, entry_size = shapes->slice_entry_size;
	u64 segment = address - address % (slice_size * shapes->segment_slice_count);
	u64 table = segment + shapes->segment_slices;
	u64 entry = table + (address - segment) / slice_size * entry_size, capacity;

	entry -= (u32)memory__int(memory, entry + shapes->slice_back);
	capacity = (u16)memory__int(memory, entry + shapes->slice_capacity);
	page->size = 0;
	if (entry < table || capacity > MIMALLOC_MAX_BLOCKS ||
	    !(memory__byte(memory, entry + shapes->slice_tag) & shapes->slice_tag_mask))
		return;
	page->block_size = (u32)memory__int(memory, entry + shapes->slice_block_size);
	page->start = segment + (entry - table) / entry_size * slice_size +
		      skipped_blocks(page->block_size) * page->block_size;
	if (address - page->start >= capacity * page->block_size)
		return;
	page->size = capacity * page->block_size;
	memset(page->is_free, 0, capacity);
	mark_free_blocks(page, reader, entry + shapes->slice_free_list);
	mark_free_blocks(page, reader, entry + shapes->slice_local_free_list);
	mark_free_blocks(page, reader, entry + shapes->slice_thread_free_list);
}

static bool holds(struct mimalloc_page *page, struct reader *reader, u64 address)
{
	u64 offset;

	if (address - page->start >= page->size)
		read_page(page, reader, address);
	offset = address - page->start;
	return offset < page->size && offset % page->block_size == 0 &&
	       !page->is_free[offset / page->block_size];
}

bool mimalloc_page__holds(struct mimalloc_page *page, struct reader *reader, u64 address)
{
	return holds(page, reader, address) ||
	       (reader__word(reader, address - WORD) == DEBUG_PADDING &&
		holds(page, reader, address - 2 * WORD));
}
