/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the gate where things are in its process, and which function pointers to sit on. */
#pragma once

#include "gate/gate.h"

extern const u8 gate_code[], gate_code_end[];

static inline size_t gate_code_size(void)
{
	return (uintptr_t)gate_code_end - (uintptr_t)gate_code;
}

/* The addresses of the ways into a gate at @base. */
u64 birth_entry(const struct gate_plan *plan, u64 base);
u64 slow_path_entry(u64 base);

/* @setup holds what an earlier gate was told, or zeros. */
int gate_setup__fill(struct gate_setup *setup, const struct interpreter *interpreter,
		     const struct gate_plan *plan, const struct gate_config *config, u64 base);

/* Puts a hook in or takes it out. A slot that holds another tool's function is left alone. */
int gate_hook__set(const struct gate_hook *hook, struct process *process, bool in);
bool gate_hook__is_in(const struct gate_hook *hook, const struct process *process);
