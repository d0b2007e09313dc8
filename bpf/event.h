/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What the BPF programs send through the ring. Every record starts with its kind. */
#pragma once

#include "types.h"

#define MAX_FRAMES 256
#define GENERATIONS 3
#define TEMPORARY_BIRTHS 64 /* an object that dies within this many births is a temporary */
#define ID_INTS 4	    /* ints that the id history keeps per address */

enum event_kind {
	EVENT_BIRTH,  /* other: the object born TEMPORARY_BIRTHS earlier, if it is now dead */
	EVENT_DEATH,  /* of an object or a buffer */
	EVENT_MOVING, /* the object, or other, is about to be resized: ignore its header */
	EVENT_RESIZE, /* other: the address that the object had */
	EVENT_FREELIST_MISS, /* a freelist could have served this object's birth after all */
	EVENT_BUFFER,	     /* memory that is no object: list items, dict keys, an array's data */
	EVENT_NO_BUFFER,     /* what was announced as a buffer is an object after all */
	EVENT_ID,	     /* other: the int that id() returned; size: a collision's stale one */
	EVENT_COLLECTION,    /* size: the generation; other: the pause in nanoseconds */
	EVENT_REFCOUNT,	     /* size: the new count; other: the instruction that wrote it */
	EVENT_BYTECODE,	     /* type: a code id; size bytes follow, which belong at offset other */
	EVENT_AWAITED,	     /* a birth, at which the thread waits for user space to look */
	EVENT_SHUTDOWN,	     /* the process waits for its last reading */
	EVENT_CLOCK,	     /* nothing but the clock, which has moved on unseen */
	EVENT_GATE_MAPPED,   /* the process waits for its gate to be filled in */
	EVENT_CODE,	     /* struct code_event */
	EVENT_TYPE,	     /* struct type_event */
};

enum event_flag {
	FLAG_FREELIST_TYPE = 1 << 0, /* a freelist could have served this birth */
	FLAG_FREELIST_HIT = 1 << 1,  /* and one did */
	FLAG_INFERRED = 1 << 2,	     /* the death happened at some time before this event */
	FLAG_MAY_REVIVE = 1 << 3,    /* a finalizer is still to run, and may undo the death */
	FLAG_BY_GC = 1 << 4,	     /* cyclic garbage, if it was born before the time in other */
	FLAG_STACK_CUT = 1 << 5,     /* there were more than MAX_FRAMES frames */
	FLAG_IMMORTAL = 1 << 6,	     /* id() of an immortal object */
	FLAG_SMALL_INT = 1 << 7,     /* id() of a cached small int */
	FLAG_INTERNED = 1 << 8,	     /* id() of an interned string */
	FLAG_FROM_SCAN = 1 << 9,     /* the stale int predates the attach: a heap scan found it */
	FLAG_HAD_ID = 1 << 10,	     /* the object that died had been given to id() */
	FLAG_VALUE = 1 << 11,	     /* a struct event_value follows the frames */
	FLAG_COLLECTABLE = 1 << 12,  /* it is surely known to the collector, as not every type is */
	FLAG_OWN_BLOCK = 1 << 13,    /* its prefix begins a block, as an extension's need not */
};

enum id_verdict {
	ID_FIRST,
	ID_SHARED,
	ID_REUSE,
	ID_COLLISION,
};

/* Ways in which an answer can be incomplete. Each has a counter, and any makes a report inexact. */
enum loss {
	LOSS_RING_FULL,
	LOSS_READ_FAILED,
	LOSS_STACK_BROKEN,
	LOSS_NO_THREAD_STATE,
	LOSS_ID_HISTORY_FULL,
	LOSS_WATCH_SET_FULL,
	LOSS_GAP, /* a process ran for a time without being seen */
	LOSS_NO_MEMORY,
	LOSS_COUNT,
};

struct raw_frame {
	u32 code;   /* code_event.id */
	s32 offset; /* of the running instruction, in bytes */
};

struct event {
	u8 kind;
	union {
		u8 verdict; /* enum id_verdict */
		u8 prefix;  /* of a newborn: the bytes of its block that come before it */
	};
	u8 int_slot;   /* where the history put this call's int */
	u8 stale_slot; /* which int made it a collision */
	u16 flags;
	u16 depth;
	u32 process; /* a serial number that, unlike a pid, is never used twice */
	u32 thread;
	u32 type;   /* type_event.id */
	u32 weight; /* how many such events this one stands for */
	u64 time;   /* CLOCK_MONOTONIC, in nanoseconds */
	u64 clock;  /* births so far in this process, sampled or not */
	u64 object;
	u64 other;
	u64 size;
};

/* An event's frames follow it, innermost first. */
static inline const struct raw_frame *event__frames(const struct event *event)
{
	return (const struct raw_frame *)(event + 1);
}

/* The start of a str's or bytes' contents. */
struct event_value {
	u8 char_size; /* 0 for bytes */
	u8 cut;
	u16 length; /* in bytes */
	u8 data[124];
};

#define VALUE_FRAMES (sizeof(struct event_value) / sizeof(struct raw_frame))

static inline const struct event_value *event__value(const struct event *event)
{
	return (const struct event_value *)(event__frames(event) + event->depth);
}

#define MAX_TYPE_NAME 256

struct type_event {
	u8 kind;
	u32 process;
	u32 id;
	u64 address;
	char name[MAX_TYPE_NAME];
};

enum code_part {
	CODE_FILE,
	CODE_FUNCTION,
	CODE_LINE_TABLE,
};

#define CODE_CHUNK 512

/* A code object is announced in chunks, each part in order, before any frame refers to it. */
struct code_event {
	u8 kind;
	u8 part;      /* enum code_part */
	u8 char_size; /* 1, 2 or 4 */
	u8 last;
	u32 process;
	u32 id;
	s32 first_line;
	u64 address;
	u32 length;
	u8 data[];
};
