/* SPDX-License-Identifier: BSD-2-Clause */
/* Which blocks mimalloc, the allocator of free-threaded builds, has handed out for objects. */
#pragma once

#include "python/reader.h"

#define MIMALLOC_MAX_BLOCKS 8192 /* in a page */

/* The page that was last asked about. It starts out zeroed. */
struct mimalloc_page {
	u64 start;
	u64 size;
	u64 block_size;
	bool is_free[MIMALLOC_MAX_BLOCKS];
};

/* Whether @address, where an object's prefix would begin, is a block in use in an object heap. */
bool mimalloc_page__holds(struct mimalloc_page *page, struct reader *reader, u64 address);
