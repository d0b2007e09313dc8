/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "gate/resident/state.h"
#include "target/process.h"

/* Fills the empty watched set of a gate that is still off. What finds no room is left out. */
int preload_watched_set(struct process *process, u64 base, const struct gate_setup *setup,
			const u64 *entries, size_t count);
