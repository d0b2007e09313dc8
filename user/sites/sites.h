/* SPDX-License-Identifier: BSD-2-Clause */
/* Where to probe one CPython binary. Addresses are the file's own. */
#pragma once

#include "layout.h"
#include "site.h"
#include "target/binary.h"

/* How a site that is a branch on a hook leads to the hook's call. All zero for other sites. */
struct site_guard {
	u64 read; /* the instruction that loads or tests the hook; one of them, if paths join */
	u64 target;
	u64 call; /* or tail jump; sites may share one. 0 if the callee is inlined */
	u8 read_length;
	u8 length; /* of the branch */
	u8 call_length;
	bool taken; /* whether the branch jumps to reach the call */
};

struct site {
	u64 address; /* no two sites share one */
	struct site_meaning meaning;
	struct site_guard guard;
};

enum allocator_domain {
	DOMAIN_RAW,
	DOMAIN_MEM,
	DOMAIN_OBJECT,
	DOMAIN_COUNT,
};

/* PyMemAllocatorEx, which is in the stable ABI. Each function takes the context first. */
enum allocator_field {
	ALLOCATOR_CONTEXT = 0,
	ALLOCATOR_MALLOC = 8,
	ALLOCATOR_CALLOC = 16,
	ALLOCATOR_REALLOC = 24,
	ALLOCATOR_FREE = 32,
};

/* How 3.12 and later reach the running thread's state. */
struct thread_state_slot {
	s64 offset;    /* from the thread pointer, or from what one of the others gives */
	u64 tls_index; /* in a library: the module and offset pair that __tls_get_addr takes */
	u64 tls_word;  /* or one that holds a negative offset, or the address of such a pair */
};

struct sites {
	struct site *list; /* by address */
	size_t count;
	struct thread_state_slot thread_state;
	u64 id_event;	    /* the string "builtins.id" that id() passes to PySys_Audit */
	bool all_deaths;    /* no death can get past the sites */
	bool has_collector; /* the SITE_GC_ sites were found */
	u32 unexplained;    /* references to the birth hook that could not be accounted for */
	u32 unexplained_allocations; /* the same for the object allocator */
	u64 hook;	 /* tracemalloc's flag up to 3.12, then ref_tracer.tracer_func */
	u64 hook_callee; /* up to 3.12: _PyTraceMalloc_NewReference; 0 if it is inlined */
	u64 allocators[DOMAIN_COUNT]; /* each a PyMemAllocatorEx */
	u64 id_method;		      /* the PyMethodDef of id() */
	bool has_jit;		      /* whether it is switched on depends on the process */
	/* With SITES_BUFFERS: the free functions whose blocks the sites can follow. 0 if none. */
	u64 buffer_frees[2];
};

enum sites_extra {
	SITES_BUFFERS = 1 << 0, /* memory that is no object */
};

int sites__find_with(const struct binary *binary, const struct py_layout *layout, u32 extras,
		     struct sites **sites);
int sites__find(const struct binary *binary, const struct py_layout *layout, struct sites **sites);
void sites__free(struct sites *sites);
