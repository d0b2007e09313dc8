/* SPDX-License-Identifier: BSD-2-Clause */
/* The gate's memory. objsnoop reads and writes it from outside while the gate runs. */
#pragma once

#include <stddef.h>

#include "gate.h"
#include "map.h"

#define GATE_SMALL_BLOCK 512 /* pymalloc hands anything larger to the raw allocator */
#define GATE_MAX_INTERVAL (1U << 24)
#define GATE_LANE_COUNT 256
#define GATE_LANE_CLOCK_SHIFT 52
/* Keeps the clocks of different lanes far apart, in their low halves too. */
#define GATE_LANE_CLOCK_STEP (1ULL << GATE_LANE_CLOCK_SHIFT | 1U << 24)
#define GATE_LOOKS 128
#define GATE_MAILBOX 4096
#define GATE_KEY_SIZES 8
#define GATE_SET_BITS 20
#define GATE_SET_WINDOW 32 /* an entry lies within this many slots of its hash */

enum gate_mode {
	GATE_OFF,
	GATE_SAMPLING,
	GATE_IDS,
};

enum gate_domain {
	GATE_RAW,
	GATE_MEM,
	GATE_OBJECT,
	GATE_DOMAINS,
};

/* In the order of PyMemAllocatorEx. */
enum gate_function {
	FUNCTION_MALLOC,
	FUNCTION_CALLOC,
	FUNCTION_REALLOC,
	FUNCTION_FREE,
	FUNCTION_COUNT,
};

#define HOOK_OF(domain, function) ((domain)*FUNCTION_COUNT + (function))
#define HOOK_ID HOOK_OF(GATE_DOMAINS, 0)
#define HOOK_TRACK (HOOK_ID + 1)
#define HOOK_UNTRACK (HOOK_ID + 2)
#define HOOK_HASH (HOOK_ID + 3) /* goes in before HOOK_ID, and out after it */
#define HOOK_CODE_DEATH (HOOK_ID + 4)
#define HOOK_COUNT (HOOK_ID + 5)
#define TYPE_READY (1U << 12)
#define ID_HOOKS (1U << HOOK_ID | 1U << HOOK_HASH)

/* Offsets from GATE_CODE, which begins with this table. */
struct gate_entries {
	u32 tracer;	/* takes the place of the reference tracer, from 3.13 */
	u32 callee;	/* of _PyTraceMalloc_NewReference, before */
	u32 preserving; /* the slow path of the trampolines */
	u32 hooks[HOOK_COUNT];
};

/* A function pointer of the interpreter's. The gate swaps it only for its known original. */
struct gate_hook {
	u64 slot;
	u64 original;
	u64 replacement;
};

/* Written while the gate is off. */
struct gate_setup {
	u64 filter;
	u64 tracer; /* the interpreter's own slot, from 3.13 */
	u64 callee;
	u32 threaded; /* births run in parallel, so each thread has a lane */
	u32 nested;   /* large blocks of every domain pass through the raw one */
	u64 trap;
	u32 set_mask;
	u32 steady_hooks; /* bit sets of hooks: in all the time, */
	u32 window_hooks; /* and only from the birth before a sample to the sample */
	u32 object_type;
	u32 type_flags;
	u32 gc_header;
	u32 announces_revivals;	       /* as births */
	u64 managed_flags;	       /* type flags that put two more words before an object */
	u16 key_sizes[GATE_KEY_SIZES]; /* of dict keys, where the object allocator serves them */
	u64 hash_heir_flags; /* of the type that would inherit HOOK_HASH for good, were it not ready
			      */
	struct gate_hook hooks[HOOK_COUNT];
};

/*
 * objsnoop sets the pace several times a second. Should the credit run out before the next time,
 * the gate slows down by itself, so a burst cannot overspend.
 */
struct gate_pace {
	u32 interval; /* one birth in this many is sampled */
	s32 credit;
	u32 id_mask; /* id() is followed for addresses whose hash has none of these bits */
	s32 id_credit;
	s32 step; /* samples between two halvings of the rate, if more than the usual few */
};

struct gate_counters {
	u64 traps;
	u64 samples;
	u64 buffer_demand; /* the interval, added up over the sampled buffers */
	u64 id_calls;
	u64 ids_skipped;
	u64 code_deaths;
	u64 blind;	/* samples for which another tool had displaced the allocator hooks */
	u64 overflows;	/* addresses that found no room in the watched set */
	u64 watched;	/* its population */
	u64 mail_taken; /* from the mailbox, so far */
};

struct gate_state {
	struct gate_setup setup;
	u32 mode;
	u64 seed;
	u64 mail_sent;
	struct gate_pace pace;
	struct gate_counters counters __attribute__((aligned(64)));
	u64 mailbox[GATE_MAILBOX]; /* samples to stop watching: see gate_letter() */
};

struct gate_look {
	u64 object;
	u64 born;
};

/* What belongs to one sequence of births: the whole process's under a GIL, else one thread's. */
struct gate_lane {
	s64 countdown; /* each birth takes one off; below zero it goes to the slow path */
	u64 due;       /* the clock at which that happens */
	u64 thread;
	u64 random;
	u64 next_sample;
	u32 weight; /* the interval with which next_sample was drawn */
	bool window;
	bool hooked; /* the window's hooks are in */
	bool blind;
	bool resizing; /* inside the object allocator's realloc */
	u64 drawn;     /* the last block that had its chance by bytes */
	u64 forcing;   /* the thread that is steering a small block to the raw allocator */

	struct gate_block {
		u64 address;
		u64 size;
		u32 weight;
		bool resized;
	} allocated, reported; /* the object allocator's last block, and the last sampled buffer */

	struct gate_look moved; /* a watched object, and the birth that would end its resize */
	u32 first_look;
	u32 end_look;
	u32 backlog_count;
	u64 backlog[GATE_BACKLOG_SIZE];
	struct gate_look looks[GATE_LOOKS];
} __attribute__((aligned(64)));

static inline u64 gate_lane__clock(const struct gate_lane *lane)
{
	return lane->due - 1 - lane->countdown;
}

/* An entry of the watched set is one word: an address, these bits, and a stamp. */
#define WATCH_SAMPLED (1ULL << 0)
#define WATCH_ID (1ULL << 1)
#define WATCH_BUFFER (1ULL << 2)
#define WATCH_ADDRESS (((1ULL << 48) - 1) & ~7ULL)
#define WATCH_KEY (WATCH_ADDRESS | WATCH_BUFFER)
#define WATCH_HEADER_SHIFT 48	    /* two bits: the object's offset in its block, in 16s */
#define WATCH_HOLLOW (1ULL << 50)   /* its bytes are counted as a buffer */
#define WATCH_PLACED (1ULL << 51)   /* where it dies is known, or for an int from id() no matter */
#define WATCH_IN_BLOCK (1ULL << 52) /* it was born in a block that the allocator had just given */
#define WATCH_STAMP_SHIFT 53
#define WATCH_STAMP (~0ULL << WATCH_STAMP_SHIFT)

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static inline u64 watch_slot(u64 key, u32 set_mask)
{
	return ((key & WATCH_KEY) * HASH_MULTIPLIER >> 40) & set_mask & ((1U << GATE_SET_BITS) - 1);
}

static inline u64 watch_filter_index(u64 address)
{
	return (address >> GATE_GRAIN_BITS) & ((1U << GATE_FILTER_BITS) - 1);
}

static inline u64 watch_header(u32 header)
{
	return (u64)(header >> GATE_GRAIN_BITS & 3) << WATCH_HEADER_SHIFT;
}

/* The stamp keeps a letter about one sample from hitting a later one at the same address. */
static inline u64 gate_letter(u64 key, u64 clock)
{
	return (key & WATCH_KEY) | clock << WATCH_STAMP_SHIFT;
}

_Static_assert(offsetof(struct gate_state, setup.filter) == STATE_FILTER, "map.h");
_Static_assert(offsetof(struct gate_state, setup.tracer) == STATE_TRACER, "map.h");
_Static_assert(offsetof(struct gate_state, setup.callee) == STATE_CALLEE, "map.h");
_Static_assert(offsetof(struct gate_state, setup.threaded) == STATE_THREADED, "map.h");
_Static_assert(offsetof(struct gate_lane, countdown) == LANE_COUNTDOWN, "map.h");
_Static_assert(GATE_STATE + sizeof(struct gate_state) <= GATE_LANES, "map.h");
_Static_assert(GATE_LANES + GATE_LANE_COUNT * sizeof(struct gate_lane) <= GATE_FILTER, "map.h");
_Static_assert(GATE_FILTER + (1 << GATE_FILTER_BITS) + sizeof(u32) <= GATE_SET, "map.h");
_Static_assert(GATE_SET + ((1 << GATE_SET_BITS) + GATE_SET_WINDOW) * 8 <= GATE_SIZE, "map.h");
