/* SPDX-License-Identifier: BSD-2-Clause */
/* A binary as it is once loaded: its data with relocations applied, and its functions. */
#pragma once

#include "target/binary.h"
#include "util/table.h"

#define MAX_REGIONS 8

struct range {
	u64 start;
	u64 end;
};

struct region {
	struct range range;
	const u8 *bytes;
};

/* A word of the global offset table that names a symbol. */
struct got_slot {
	u64 address;
	u64 value; /* 0 if another file supplies it */
	const char *symbol;
};

struct image {
	const struct binary *binary;
	struct region text[MAX_REGIONS];
	size_t text_count;
	struct region data[MAX_REGIONS]; /* writable, and starting on a word boundary */
	size_t data_count;
	struct range relro;
	u64 end;
	struct table got;
	/* From .eh_frame, in order. The cold part of a function is a function of its own. */
	struct range *functions;
	size_t function_count;
};

static inline bool range__has(struct range range, u64 address)
{
	return address >= range.start && address < range.end;
}

/* Silent. Call image__release() after a failure too. */
int image__load(struct image *image, const struct binary *binary);
void image__release(struct image *image);

/* The initial value of a word of writable data, or 0. */
u64 image__word(const struct image *image, u64 address);

/* The same for a word that never changes once the file is loaded; otherwise 0. */
u64 image__fixed_word(const struct image *image, u64 address);

/* NULL if no function covers @address. */
const struct range *image__function(const struct image *image, u64 address);
bool image__starts_function(const struct image *image, u64 address);

/* The next word of writable data after @address, or 0. Start with 0. */
u64 image__next_word(const struct image *image, u64 address);
