/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds objects by reading a process's memory from end to end. It reports only what the allocator
 * or the collector confirms; the rest is found by following references from those.
 */
#pragma once

#include "python/object.h"

#define DEBUG_PADDING 0xfdfdfdfdfdfdfd6fULL /* the second word of a block under -X dev */

enum heap_phase {
	PHASE_SCAN,
	PHASE_REFERENCES,
	PHASE_PATHS,
};

/* Called every millisecond or so. An error ends the work with it. */
struct heap_progress {
	int (*report)(void *ctx, enum heap_phase phase, u64 done, u64 total);
	void *ctx;
};

static inline int progress__report(const struct heap_progress *progress, enum heap_phase phase,
				   u64 done, u64 total)
{
	return progress && progress->report ? progress->report(progress->ctx, phase, done, total)
					    : 0;
}

struct scan {
	struct reader *reader;
	const struct heap_progress *progress;
	/* Called in order of address. */
	int (*found)(void *ctx, u64 address, const struct py_type *type);
	void *ctx;
};

int scan__process(const struct scan *scan);

/* Looks through a copy of whole pages, followed by at least one header's worth of memory. */
int scan__window(const struct scan *scan, u64 address, const u64 *words, u64 size);

bool may_be_block(u64 address);

/* Whether the next object on the collector's list links back to this one. */
bool is_on_gc_list(struct reader *reader, u64 address);

/* The size of the block of pymalloc or the GNU C library that begins at @address, or 0. */
u64 scan__block_size(struct reader *reader, u64 address);

/* Whether a mapping is one that Python's allocators could have made. */
bool mapping_is_heap(const struct mapping *mapping);
