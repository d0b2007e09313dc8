// SPDX-License-Identifier: BSD-2-Clause
#include "python/memory.h"

#include <errno.h>
#include <stdlib.h>

#define READ_AHEAD 16UL /* pages; it divides MEMORY_PAGES */

int memory__init(struct memory *memory, memory_source source, void *ctx)
{
	memory->source = source;
	memory->ctx = ctx;
	memory->pages = malloc(MEMORY_PAGES * MEMORY_PAGE);
	memory__forget(memory);
	return memory->pages ? 0 : -ENOMEM;
}

void memory__release(struct memory *memory)
{
	free(memory->pages);
	memory->pages = NULL;
}

void memory__forget(struct memory *memory)
{
	memset(memory->tags, 0, sizeof(memory->tags));
	memory->epoch++;
}

static u64 tag_of(u64 page)
{
	return page * MEMORY_PAGE + MEMORY_PAGE - 1;
}

static bool is_cached(const struct memory *memory, u64 page)
{
	return memory->tags[page % MEMORY_PAGES] == tag_of(page);
}

static bool load(struct memory *memory, u64 page, u64 count)
{
	u64 slot = page % MEMORY_PAGES;
	bool loaded = !memory->source(memory->ctx, page * MEMORY_PAGE,
				      memory->pages + slot * MEMORY_PAGE, count * MEMORY_PAGE);

	for (u64 i = 0; i < count; i++)
		memory->tags[slot + i] = loaded ? tag_of(page + i) : 0;
	return loaded;
}

static bool ensure_cached(struct memory *memory, u64 page)
{
	bool in_order = is_cached(memory, page - 1) && is_cached(memory, page - 2);

	if (is_cached(memory, page))
		return true;
	if (in_order && load(memory, page, READ_AHEAD - page % READ_AHEAD))
		return true;
	return load(memory, page, 1);
}

static bool copy_cached(struct memory *memory, u64 address, u8 *out, size_t size)
{
	while (size) {
		u64 page = address / MEMORY_PAGE, within = address % MEMORY_PAGE;
		size_t part = size < MEMORY_PAGE - within ? size : MEMORY_PAGE - within;

		if (!ensure_cached(memory, page))
			return false;
		memcpy(out, memory->pages + page % MEMORY_PAGES * MEMORY_PAGE + within, part);
		address += part;
		out += part;
		size -= part;
	}
	return true;
}

int memory__fetch(struct memory *memory, u64 address, void *out, size_t size)
{
	if (address >= MEMORY_PAGE && address < USER_SPACE_END &&
	    (size > MEMORY_PAGE ? !memory->source(memory->ctx, address, out, size)
				: copy_cached(memory, address, out, size)))
		return 0;
	memset(out, 0, size);
	memory->faults++;
	return -EFAULT;
}

int memory__string(struct memory *memory, u64 address, char *out, size_t size)
{
	size_t length = 0;
	int err = 0;

	for (; length + 1 < size; length++) {
		err = memory__read(memory, address + length, &out[length], 1);
		if (!out[length])
			break;
	}
	out[length] = '\0';
	return err;
}
