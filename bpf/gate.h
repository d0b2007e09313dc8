/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * How the gate, which runs inside the target, talks to BPF: it calls a probed instruction with
 * (object, other, size, clock, message, backlog) in the six argument registers, and the code era
 * in that of the static chain.
 */
#pragma once

#include "types.h"

enum gate_call {
	/* With no weight, it only says that the last object at the address is gone. */
	GATE_BIRTH,   /* other: a sampled object that is due for its second look, or 0 */
	GATE_LOOK,    /* other: the same, at a birth that is of no interest itself */
	GATE_DEATH,   /* the allocator took back an object's block */
	GATE_RESIZE,  /* other: the address that the object had */
	GATE_BUFFER,  /* object: the block */
	GATE_RELEASE, /* of a buffer */
	GATE_ID,      /* other: the int that id() returned */
	GATE_BACKLOG, /* nothing but the backlog */
	GATE_MAPPED,  /* from the bootstrap: the pages are there */
	GATE_DYING,   /* the interpreter announces a death */
};

enum gate_flag {
	GATE_ALLOCATED = 1 << 0, /* the allocator served this birth, and was asked for size */
	GATE_RECYCLED = 1 << 1,	 /* it is known not to have */
	GATE_ADOPTED = 1 << 2,	 /* the object's block was just reported as a buffer */
	GATE_RESIZING = 1 << 3,	 /* this buffer may be the new block of a str, bytes or tuple */
};

union gate_message {
	struct {
		u32 weight;
		u8 call;
		u8 flags;
		u8 header; /* bytes from the block to the object */
		u8 backlog;
	};
	u64 word;
};

/*
 * A trap is dear, so addresses that only the id history cares about wait in a backlog when their
 * tenant ends, and ride on the next call. The low bit of each says that no allocator came between.
 */
#define GATE_BACKLOG_SIZE 16
#define GATE_BACKLOG_RECYCLED 1ULL

/* In the top bits of the backlog's address: tells the gate's calls from the target's own. */
#define GATE_MAGIC 0xb5a7ULL
#define GATE_MAGIC_SHIFT 48
