/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Maps, per-thread state and reads of the target's memory: what every handler starts from. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "alive.h"
#include "state.h"

#define PAGE_SIZE 4096
#define FRAME_WINDOW 1024
#define MEMO_SLOTS 64
#define PENDING_BLOCKS 4
#define REGISTERS 16

/* A code object or type that user space has been told about. */
struct name {
	u64 stamp; /* of its contents, for when its rebirth could go unseen */
	u32 id;
	union {
		struct {
			s32 first_traceable; /* a frame not yet this far is still being set up */
			u32 checked_era;
		};
		struct {
			u32 basicsize;
			u16 itemsize;
			u16 traits;
			u16 prefix; /* bytes of the block that come before the object */
		};
	};
};

struct memo {
	u64 address;
	u32 epoch;
	struct name name;
};

/* The contents of a str or bytes object. */
struct span {
	u64 address;
	u64 bytes;
	u32 char_size;
};

struct dict_search {
	u64 name;
	u64 indices;
	u64 mask;
	u64 width;	/* of an index */
	u64 entry_size; /* an entry ends with its key and value */
	u64 at;
	u64 perturb;
	u64 value;
};

/* Sizes asked of the object allocator that no birth has claimed yet, latest first. */
struct pending {
	u64 sizes[PENDING_BLOCKS];
	u64 blocks[PENDING_BLOCKS]; /* of those that were announced as buffers, and where */
	u16 sites[PENDING_BLOCKS];
};

enum request_kind {
	REQUEST_NONE,
	REQUEST_BUFFER,
	REQUEST_OBJECT, /* of the object allocator, which up to 3.12 makes buffers too */
};

/* An allocation whose address is yet to be seen. */
struct request {
	u64 old_block;
	u64 size;
	u64 kind;
};

/* The run of the cycle collector that a thread is in. */
struct collection {
	u64 start_ns; /* 0 outside one */
	u64 position;
	u64 horizon_ns; /* suspects born earlier get no look */
	u64 looking_ns;
	u64 turns;
	u32 generation;
};

/* Scratch space is per thread, because another thread can preempt a uprobe program. */
struct thread {
	u32 process;
	u32 id;
	u64 thread_state_slot;
	u64 registers[REGISTERS];
	u64 waited_ns;
	u64 allocator_left_ns;

	struct pending pending;
	struct pending interrupted; /* by a collection that started before the birth */
	struct request request;
	u64 holder; /* the word that held a block before realloc, and will hold its result */
	u64 held_block;
	u64 held_size;
	u64 moving_block; /* an object's, which realloc may be about to free */
	u64 resized_block;
	u64 resized_types[2]; /* if the block is an object without, or with, a GC prefix */
	u64 unsettled_int;
	struct collection collection;

	u64 type_address; /* of the object in hand */
	struct name type;
	struct name code;
	struct object_header header;
	struct memo memo[MEMO_SLOTS];

	u64 frame;
	u64 top_frame;
	u64 top_code;
	u64 top_instruction; /* an offset up to 3.10, then an address */
	u64 window_start;
	u64 window_end;
	u32 frames_wanted;
	u32 app_callers;
	u32 code_era; /* from the gate: no code object dies within one. 0 if it is not known */
	u64 window[(FRAME_WINDOW + MAX_FRAME_BYTES) / 8];
	u64 fields[MAX_CODE_BYTES / 4];
	u64 text[32];
	struct span span;
	struct dict_search search;

	struct event event;
	struct raw_frame frames[MAX_FRAMES];
	union {
		struct type_event type_event;
		u8 code_event[sizeof(struct code_event) + CODE_CHUNK];
	};
};

_Static_assert(sizeof(struct thread) <= 8000, "the kernel gives a probe no more than two pages");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_BYTES);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, u32);
	__type(value, struct process_state);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct shared_state);
} shared SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/*
 * Larger functions are global, so that the verifier checks each once and loading is quick. The
 * price is that it takes their pointers to be possibly null. Older kernels allow only eight nested
 * calls, callbacks included, and 512 bytes of stack for them all, each frame rounded up to 32. So
 * helpers with large locals get a frame of their own, outside the deep chains.
 */
#define GLOBAL __noinline
#define OWN_FRAME __noinline __attribute__((unused))

static __always_inline struct shared_state *shared_state(void)
{
	u32 only = 0;

	return bpf_map_lookup_elem(&shared, &only);
}

static __always_inline struct process_state *active_process(u32 slot)
{
	struct process_state *p = bpf_map_lookup_elem(&processes, &slot);

	return p && p->active ? p : NULL;
}

/* Returns 0, to be returned in turn. */
static __always_inline int lose(struct process_state *p, enum loss loss)
{
	__sync_fetch_and_add(&p->losses[loss], 1);
	return 0;
}

/* Keeps the compiler from dropping a bound that the verifier needs to see. */
static __always_inline u64 at_most(u64 value, u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

/* Faults the page in if need be, unless the program defines CANNOT_SLEEP. */
static __always_inline bool read_bytes(void *out, u64 size, u64 address)
{
#ifdef CANNOT_SLEEP
	return !bpf_probe_read_user(out, size, (const void *)address);
#else
	return !bpf_copy_from_user(out, size, (const void *)address);
#endif
}

#define read_value(out, address) read_bytes(out, sizeof(*(out)), address)

/* 0 if it cannot be read: for pointers, which are checked anyway. */
static __always_inline u64 read_pointer(u64 address)
{
	u64 pointer = 0;

	read_value(&pointer, address);
	return pointer;
}

static __always_inline u64 to_page_end(u64 address)
{
	return PAGE_SIZE - address % PAGE_SIZE;
}

/* A field of a structure that was copied into the array @copy. */
#define FIELD(type, copy, offset) \
	(*(type *)((u8 *)(copy) + at_most((u32)(offset), sizeof(copy) - sizeof(type))))

static __always_inline bool read_header(const struct process_state *p, struct object_header *header,
					u64 object)
{
	return read_bytes(header, at_most(header__size(&p->layout), sizeof(*header)), object);
}

static __always_inline struct address_key key_of(const struct process_state *p, u64 address)
{
	return (struct address_key){ p->serial, address };
}

static __noinline void start_thread(const struct process_state *p, struct thread *t)
{
	struct shared_state *shared = shared_state();
	struct bpf_pidns_info ours;

	t->process = p->serial;
	t->thread_state_slot = t->collection.start_ns = 0;
	t->pending = t->interrupted = (struct pending){ 0 };
	t->resized_block = t->unsettled_int = t->request.kind = t->moving_block = t->holder = 0;
	for (int i = 0; i < MEMO_SLOTS; i++)
		t->memo[i].address = 0;
	t->id = bpf_get_current_pid_tgid();
	if (shared &&
	    !bpf_get_ns_current_pid_tgid(shared->pid_namespace_device, shared->pid_namespace_inode,
					 &ours, sizeof(ours)))
		t->id = ours.pid;
}

static __always_inline struct thread *current_thread(struct process_state *p)
{
	struct thread *t = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL,
						BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!t)
		lose(p, LOSS_NO_MEMORY);
	else if (t->process != p->serial)
		start_thread(p, t);
	return t;
}

/* What a bpf_loop() callback needs. */
struct context {
	struct process_state *p;
	struct thread *t;
};

enum loop_verdict {
	CONTINUE,
	BREAK,
};
