/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers a batch of questions of the form "who holds this?" with one look at a heap. Silent. */
#pragma once

#include "heap/heap.h"
#include "model/profile.h"

#define SURVIVOR_SAMPLES 8

/* Objects that were born alike. */
struct survivors_query {
	struct cell_key key;
	const char *type;
	u64 bytes;
	bool buffers; /* the samples are no objects, and the path is that of their owners */
	struct survivor {
		u64 address;
		u32 clock;
	} samples[SURVIVOR_SAMPLES]; /* one may be drawn several times */

	char *path; /* that holds most of them, or NULL */
	struct survivor example;
	u64 object; /* the example, or its owner */
};

struct int_query {
	struct id_key key;
	u64 address;
	u64 value;

	char *place; /* "a key in pricing.QUOTES", or NULL */
};

struct lookup {
	struct table survivors; /* of struct survivors_query */
	struct table ints;	/* of struct int_query */
};

void lookup__init(struct lookup *lookup);
void lookup__clear(struct lookup *lookup);

/* The heap is that of the caller so that it can watch it grow. It is cleared on return. */
int lookup__run(struct lookup *lookup, struct heap *heap, struct reader *reader,
		const struct heap_progress *progress);
