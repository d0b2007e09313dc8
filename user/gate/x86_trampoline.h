/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A trampoline does for one birth site what a call to the gate would, without the call and without
 * the detour through the site's cold path, which together are most of the cost.
 */
#pragma once

#include "gate/resident/map.h"
#include "sites/gate_plan.h"

#define TRAMPOLINE_BYTES (GATE_STATE - GATE_TRAMPOLINES)
#define TRAMPOLINE_SIZE 64	 /* one cache line; they lie side by side */
#define TRAMPOLINE_COLD_SIZE 128 /* each one's rare paths, after them all */
#define MAX_TRAMPOLINES (TRAMPOLINE_BYTES / (TRAMPOLINE_SIZE + TRAMPOLINE_COLD_SIZE))

static inline u64 trampoline_address(u64 base, u32 index)
{
	return base + GATE_TRAMPOLINES + (u64)index * TRAMPOLINE_SIZE;
}

/*
 * Fills @out, which stands for GATE_TRAMPOLINES in a gate at @base, and returns the bytes used. The
 * plan has at most MAX_TRAMPOLINES branches.
 */
size_t write_trampolines(const struct gate_plan *plan, u64 bias, u64 base, u64 slow_path, u8 *out);

#define DETOUR_SIZE 64

/* For a build with no callee to borrow: code at @address that calls @function for each branch. */
void write_detours(const struct gate_plan *plan, u64 bias, u64 address, u64 function, u8 *out);
