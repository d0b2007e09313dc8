/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What a probed instruction means. It reaches the BPF program as the probe's cookie. */
#pragma once

#include "types.h"

enum site_kind {
	SITE_BIRTH,	/* first: the object */
	SITE_DEATH,	/* first: the object */
	SITE_MALLOC,	/* of the object allocator; first: the size */
	SITE_CALLOC,	/* first: the count; second: the size of each */
	SITE_REALLOC,	/* first: the block; second: the new size */
	SITE_AUDIT,	/* first: the event's name; second: its first value */
	SITE_SHUTDOWN,	/* threads are joined and atexit has run, or _exit() is next */
	SITE_GC_START,	/* first: the generation, in the low 32 bits */
	SITE_GC_MARKED, /* the garbage is known, and no finalizer has run */
	SITE_GC_END,
	SITE_AWAITED, /* a birth, while a watch waits for its object; first: the object */
	SITE_GATE,    /* the gate's way to reach BPF */

	/* For buffers. A request is to the PyMem_ allocator. */
	SITE_BUFFER_MALLOC,  /* first: the count; second: the size of each */
	SITE_BUFFER_REALLOC, /* first: the block; second: the new size */
	SITE_BLOCK, /* first: what the last request got, or 0; second: this site's number */
	SITE_FREE,  /* first: the block */
	SITE_TRACK, /* first: memory that an extension got elsewhere; second: its size */
};

/* The number of a SITE_BLOCK that serves many callers. The others count from 1. */
#define SHARED_BLOCK_SITE 0
#define MAX_BLOCK_SITES 4096

enum operand_form {
	OPERAND_UNKNOWN,
	OPERAND_CONSTANT, /* offset */
	OPERAND_REGISTER, /* register + offset */
	OPERAND_MEMORY,	  /* the 8 bytes at register + offset */
};

/* Where a value is just before the probed instruction runs. */
struct operand {
	u8 form;
	u8 reg; /* in the architecture's own numbering: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8..
		 */
	s32 offset;
};

struct site_meaning {
	u8 kind;
	struct operand first;
	struct operand second;
};
