/* SPDX-License-Identifier: BSD-2-Clause */
/* A cache of another process's pages. It reads ahead when pages are asked for in order. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "types.h"

#define MEMORY_PAGE 4096UL
#ifndef MEMORY_PAGES /* the fuzzers start quicker with few */
#define MEMORY_PAGES 4096UL
#endif
#define WORD ((u64)sizeof(u64))

/* All or nothing. */
typedef int (*memory_source)(void *ctx, u64 address, void *out, size_t size);

struct memory {
	memory_source source;
	void *ctx;
	u64 faults; /* failed reads so far: compare it before and after a series of reads */
	u64 epoch;  /* changes when the cache is forgotten */
	u8 *pages;
	u64 tags[MEMORY_PAGES]; /* each page's last address, or 0 */
};

int memory__init(struct memory *memory, memory_source source, void *ctx);
void memory__release(struct memory *memory);

/* Makes the next reads show the process as it is then. */
void memory__forget(struct memory *memory);

/* The slow path of memory__read(). */
int memory__fetch(struct memory *memory, u64 address, void *out, size_t size);

/* What cannot be read comes back as zeros. More than a page at once bypasses the cache. */
static inline int memory__read(struct memory *memory, u64 address, void *out, size_t size)
{
	u64 slot = address / MEMORY_PAGE % MEMORY_PAGES, within = address % MEMORY_PAGE;

	if (memory->tags[slot] != (address | (MEMORY_PAGE - 1)) || size > MEMORY_PAGE - within)
		return memory__fetch(memory, address, out, size);
	memcpy(out, memory->pages + slot * MEMORY_PAGE + within, size);
	return 0;
}

static inline u64 memory__word(struct memory *memory, u64 address)
{
	u64 value;

	memory__read(memory, address, &value, sizeof(value));
	return value;
}

static inline s32 memory__int(struct memory *memory, u64 address)
{
	s32 value;

	memory__read(memory, address, &value, sizeof(value));
	return value;
}

static inline u8 memory__byte(struct memory *memory, u64 address)
{
	u8 value;

	memory__read(memory, address, &value, sizeof(value));
	return value;
}

/* A C string, cut to fit @size. */
int memory__string(struct memory *memory, u64 address, char *out, size_t size);
