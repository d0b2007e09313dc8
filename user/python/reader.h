/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a running interpreter's memory without pausing it. Nothing read is trusted. A reader
 * remembers types by address, so keep one for a single job, on a single thread.
 */
#pragma once

#include "python/interpreter.h"
#include "python/memory.h"
#include "util/table.h"

#define RECENT_TYPES 1024

struct py_type;

struct reader {
	struct py_layout layout;
	struct py_shapes shapes;
	u64 runtime;   /* _PyRuntime */
	u64 type_type; /* PyType_Type */

	const struct process *process; /* borrowed; NULL if the memory has another source */
	struct mapping *mappings;
	int mapping_count;

	struct table types; /* of struct known_type */
	struct known_type {
		u64 address;
		struct py_type *type; /* among the recent ones, NULL for what is no type */
	} recent_types[RECENT_TYPES];
	struct memory memory;
};

/* Both are silent. After reader__new() the caller sets the first four members. */
int reader__open(const struct interpreter *interpreter, struct reader **reader);
int reader__new(memory_source source, void *ctx, struct reader **reader);
void reader__free(struct reader *reader);

/* NULL if nothing was mapped there when the reader was opened. */
const struct mapping *reader__mapping(const struct reader *reader, u64 address);

/* Whether the address is in a file's data, and so was never allocated. */
bool reader__is_static(const struct reader *reader, u64 address);

static inline u64 reader__word(struct reader *reader, u64 address)
{
	return memory__word(&reader->memory, address);
}

/* The word at @offset of a struct, or 0 if this build has no such member. */
static inline u64 reader__field(struct reader *reader, u64 base, s32 offset)
{
	return offset == ABSENT ? 0 : reader__word(reader, base + offset);
}

/* Notices, by Brent's method, that a linked list runs in a circle. Starts zeroed. */
struct loop_guard {
	u64 landmark;
	u64 steps;
};

static inline bool loop_guard__trips(struct loop_guard *guard, u64 link)
{
	if (link == guard->landmark)
		return true;
	if (__builtin_popcountll(++guard->steps) == 1)
		guard->landmark = link;
	return false;
}

static inline bool has_flag(u64 flags, s32 flag)
{
	return flag != ABSENT && flags & (u32)flag;
}

static inline u64 round_up(u64 size, u64 unit)
{
	return (size + unit - 1) / unit * unit;
}
