/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The one definition of a live object's header, for BPF and user space alike. */
#pragma once

#include "layout.h"

/* Long enough for the header of any build. Where the header is shorter, the rest is ignored. */
struct object_header {
	u64 words[4];
};

#define IMMORTAL_BIT 0x80000000U
#define SHARED_REFCOUNT_SHIFT 2
#define SAFE_LINK_SHIFT 12
#define GC_FINALIZED 1 /* this and the next: in the word before an object with a GC header */
#define GC_COLLECTING 2
#define GC_LINK_FLAGS 3ULL
#define LOCK_SHIFT 16 /* without a GIL, in the header's second word */
#define LOCK_STATES 4

/* No program is linked below it, so a smaller count is no pointer. */
#define LOWEST_ADDRESS 0x400000

static inline u32 header__size(const struct py_layout *layout)
{
	return layout->free_threaded ? 32 : 16;
}

static inline u64 header__type(const struct py_layout *layout, const struct object_header *header)
{
	return layout->free_threaded ? header->words[3] : header->words[1];
}

/* Without a GIL, the owning thread's count is the upper half of the second word. */
static inline u32 header__local_count(const struct py_layout *layout,
				      const struct object_header *header)
{
	return layout->free_threaded ? header->words[1] >> 32 : (u32)header->words[0];
}

static inline bool header__immortal(const struct py_layout *layout,
				    const struct object_header *header)
{
	return layout->minor >= 12 && header__local_count(layout, header) & IMMORTAL_BIT;
}

static inline s64 header__refcount(const struct py_layout *layout,
				   const struct object_header *header)
{
	s64 shared = layout->free_threaded ? (s64)header->words[2] >> SHARED_REFCOUNT_SHIFT : 0;

	return header__local_count(layout, header) + shared;
}

/*
 * A freed object keeps its type and value, but its first word is zero or links a free list. A link
 * has bits 32 to 47 set, except low in memory, where only the C library's heap lies: there it is a
 * nearby address or none, mixed with the block's own page number.
 */
static inline bool header__counts(const struct py_layout *layout,
				  const struct object_header *header, u64 address)
{
	u64 word = header->words[0], link = word ^ (address >> SAFE_LINK_SHIFT);

	if (layout->free_threaded)
		return header__refcount(layout, header) > 0 &&
		       (u8)(header->words[1] >> LOCK_SHIFT) < LOCK_STATES;
	if (!(u32)word || (u16)(word >> 32))
		return false;
	if (address >> 32 || header__immortal(layout, header))
		return true;
	return link && (link % 16 || link < address / 2 || link > address * 2);
}

/* In a program that is linked low in memory, so are None and the small ints. */
static inline bool header__may_be_address(const struct py_layout *layout,
					  const struct object_header *header)
{
	u64 word = header->words[0];

	return word >= LOWEST_ADDRESS && word % 8 == 0 && !header__immortal(layout, header);
}

/* The first word of a GC header. Unlike the second, it means the same at every moment. */
static inline bool is_gc_link(u64 word)
{
	u64 next = word & ~GC_LINK_FLAGS;

	return !word || (next % 8 == 0 && next >= LOWEST_ADDRESS && next < USER_SPACE_END);
}

/* The caller must also know that nothing else was born at @address meanwhile. */
static inline bool header__alive(const struct py_layout *layout, const struct object_header *header,
				 u64 address, u64 type)
{
	return header__type(layout, header) == type && header__counts(layout, header, address);
}
