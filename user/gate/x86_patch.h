/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Changes to the target's running code. A write of several bytes can be seen half done, so each
 * write is either one byte, or to bytes that have no effect at the time. The code is correct after
 * every single write, since objsnoop may be killed between any two.
 */
#pragma once

#include "python/interpreter.h"
#include "sites/gate_plan.h"

/* Changing the top byte of a displacement moves its target by a multiple of this. */
#define MIRROR_STEP (1LL << 24)

struct patcher {
	struct interpreter *interpreter;
	const struct gate_plan *plan;
	bool deaths; /* lead those to the gate too */
};

/* Where the gate's mapping starts if it is @steps away from the anchor. */
u64 patcher__base(const struct patcher *patcher, int steps);

/* Fills the mirror of the anchor, so that it leads to @entry. */
int patcher__fill_mirror(const struct patcher *patcher, u64 base, u64 entry);

/* Leads every birth to the gate at @base. */
int patcher__connect(const struct patcher *patcher, u64 base);
/* Up to 3.12: leads every birth to @function instead. tracemalloc must be off. */
int patcher__divert(const struct patcher *patcher, u64 function);
/* What that needs just before @function, which must then be in the interpreter's own file. */
size_t patcher__detour_bytes(const struct patcher *patcher);
/* Puts back the file's bytes, from any state that the two above can leave. */
int patcher__restore(const struct patcher *patcher);

struct patch_survey {
	u32 changed;	 /* places that differ from the file */
	u32 unconnected; /* places that do not lead to the gate */
	u32 breakpoints; /* of another tool */
};

/* @base may be 0. */
int patcher__survey(const struct patcher *patcher, u64 base, struct patch_survey *survey);

/* Whether a gate has changed a branch that exact mode would probe. It needs no plan. */
bool has_gate(const struct interpreter *interpreter, const struct sites *sites);
