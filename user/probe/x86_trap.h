/* SPDX-License-Identifier: BSD-2-Clause */
/* The breakpoint behind a uprobe on x86-64. */
#pragma once

#include "types.h"

#define BREAKPOINT 0xcc

struct bpf_program;

/* Probes a function of our own to learn what a hit costs when @program does nothing. */
int measure_trap(const struct bpf_program *program, u64 *trap_ns);
