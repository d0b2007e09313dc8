/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The maps' keys and values that user space also reads or writes. */
#pragma once

#include "event.h"
#include "layout.h"
#include "site.h"

#define MAX_PROCESSES 1024
#define RING_BYTES (8 << 20)
#define APP_CODE_SLOTS 65536
#define MAX_ID_ADDRESSES (1 << 20)
#define MAX_NAMED_TYPES 32
#define MAX_FRAME_BYTES 128
#define MAX_CODE_BYTES 256
#define RECENT_BIRTHS 128   /* a power of two above TEMPORARY_BIRTHS */
#define ID_CONTEXT_FRAMES 7 /* an id() call keeps this many callers of its app frame */

enum type_trait {
	TYPE_FREELIST = 1 << 0,
	TYPE_INT = 1 << 1,
	TYPE_STR = 1 << 2,
	TYPE_BYTES = 1 << 3,
	TYPE_TUPLE = 1 << 4,
	TYPE_FRAME = 1 << 5,
	TYPE_NAMES_OTHERS = 1 << 6, /* its instances are code objects or types */
	TYPE_GC = 1 << 7,
	TYPE_FINALIZER = 1 << 8,
	TYPE_INLINE_VALUES = 1 << 9,
	TYPE_HEAP = 1 << 10,
};

/* Built-in types go by name, as an embedding program may hold its own copies of their symbols. */
struct named_type {
	u32 hash;
	u32 traits;
};

#define NAME_HASH_START 2166136261U

static inline u32 name_hash_step(u32 hash, u8 byte)
{
	return (hash ^ byte) * 16777619U;
}

/* What matters about an opcode when asking where id()'s result goes. */
enum opcode_role {
	OPCODE_OTHER,
	OPCODE_PRECALL,
	OPCODE_CALL,
	OPCODE_COPY,
	OPCODE_JUMP, /* past the other arm of a conditional expression */
	OPCODE_EXTENDED_ARG,
	OPCODE_STORE_FAST,
	OPCODE_STORE_FAST_PAIR, /* the variable is the upper half of the argument */
	OPCODE_STORE_DEREF,
	OPCODE_STORE_NAME,
	OPCODE_STORE_GLOBAL,
};

struct opcode {
	u8 role;
	u8 caches;
};

struct recent_birth {
	u64 object;
	u64 type;
};

#define EXTRA_LOOKS 2 /* collections that look at a sampled object after its first */

struct collector_state {
	u64 newest;			   /* suspect */
	u64 collected_ns[GENERATIONS - 1]; /* when each younger generation last was */
	u64 recent_ns[EXTRA_LOOKS + 1];
	bool has_suspects;
	bool looking; /* what is dead now may yet be reported as garbage */
};

#define AWAITED_WORDS 2

enum await {
	AWAIT_NOTHING,
	AWAIT_TYPE, /* an instance of a type whose name has this hash */
	AWAIT_NAME, /* a change in one of the words, which may mean that the name is bound */
};

/* What a watch waits for. */
struct awaited {
	u32 what;
	u32 name_hash;
	u64 rejected_type;
	u64 words[AWAITED_WORDS];
	u64 values[AWAITED_WORDS];
	u64 births;
	u64 held; /* the time of the event whose thread waits for the answer, or 0 */
	bool answered;
};

/* Without branches, which the verifier would have to follow for every letter. */
static inline u32 awaited_hash_step(u32 hash, u8 byte)
{
	u32 is_dot = (u32)((byte ^ '.') - 1) >> 31;

	return (name_hash_step(hash, byte | ('a' ^ 'A')) & (is_dot - 1)) | is_dot * NAME_HASH_START;
}

struct process_state {
	/* Set by user space. */
	u32 serial;
	bool active;
	bool sees_all_births;
	bool sees_all_deaths;
	bool counts_births; /* otherwise births serve the id history alone */
	bool whole_stacks;
	bool death_stacks;
	bool values;
	bool may_stall; /* wait for room in the ring sooner than lose an event */
	bool released;	/* the last reading is taken */
	u8 dtv_entry_size;
	u32 frame_bytes;
	u32 code_bytes;
	u32 longest_free_tuple;
	u64 runtime;
	u64 id_event;
	s64 thread_state_offset;
	u64 tls_index;
	u64 tls_word; /* of a descriptor or the GOT: an offset from the thread pointer, or an index
		       */
	u64 buffer_free_pointer; /* in the PyMem_ allocator, which must hold one of the next two */
	u64 buffer_frees[2];
	struct py_layout layout;
	struct named_type named_types[MAX_NAMED_TYPES];
	struct opcode opcodes[256];

	/* Kept by BPF. */
	bool sees_buffers; /* set by user space, and cleared here once that ends */
	bool has_ids;
	bool reading_missed; /* shutdown went on without the last reading */
	bool must_wait;	     /* the ring is nearly full */
	bool reader_stuck;   /* and waiting did not help */
	u32 name_epoch; /* counts the code objects and types that gave their address to another */
	u64 clock;
	u64 hits;
	u64 handler_ns; /* estimated from some of the hits */
	u64 stall_ns;
	u64 timed_traps;
	u64 timed_trap_ns;
	u64 losses[LOSS_COUNT];
	struct collector_state collector;
	struct awaited awaited;
	struct recent_birth recent[RECENT_BIRTHS];
	bool makes_objects[MAX_BLOCK_SITES];
};

/* One of these serves all processes. */
struct shared_state {
	u64 heartbeat; /* moves while user space works, so that BPF never waits for a dead reader */
	u64 pid_namespace_device;
	u64 pid_namespace_inode;
	u32 last_name_id;
	u32 app_code[APP_CODE_SLOTS]; /* a code id is at its own remainder if it is app code */
};

struct address_key {
	u64 process;
	u64 address;
};

/* What is known of an address whose id was taken, or that holds an int which id() returned. */
struct id_history {
	u64 ints[ID_INTS]; /* that id() returned for this address; they may have died since */
	u64 carries;	   /* the id that the int at this address stands for */
	u8 stale;	   /* a bit for each of the ints that was made for an earlier tenant */
	u8 scanned;	   /* and for each that a heap scan found */
	bool had_id;
	bool tenant_has_id;
	bool handed_by_freelist;
	bool forgot_int;
};
