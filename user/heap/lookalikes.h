/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A dead object's type stays in memory until something is written over it. Where the next user of
 * that memory leaves the word alone and puts a number before it, the header looks alive again.
 */
#pragma once

#include "alive.h"
#include "python/interpreter.h"

/* An address at which an object was born, and whose header still says that it is alive. */
struct sighting {
	u64 address;
	struct object_header header;
	u64 size;   /* roughly */
	u32 prefix; /* bytes of its block that came before it */
	bool collectable;
	bool own_block;
	bool seen_dying;
	bool lookalike; /* the answer */
};

/* Marks the sightings that memory around them proves false. */
int lookalikes__mark(const struct interpreter *interpreter, struct sighting *sightings, u32 count);
