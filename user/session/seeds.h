/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells the id history of the ids that a running process stored before we came, or a forked
 * child's parent before the fork.
 *
 * A key that is the address of no live object is stale for certain. Where an object lives, nothing
 * shows whether the key was made for it or for an earlier one. It is taken to be its own, so that
 * only the tenants after it can collide.
 */
#pragma once

#include <stddef.h>

#include "types.h"

struct tracee;

/* The addresses at which the gate must notice a new tenant, as entries of its watched set. */
struct seeds {
	u64 *watches;
	size_t count;
};

/* Call it before any event can come. What it cannot do, it says, and tracing goes on without. */
void seeds__plant(struct tracee *tracee);
