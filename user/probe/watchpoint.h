/* SPDX-License-Identifier: BSD-2-Clause */
/* A hardware watchpoint on one refcount, in every thread that a process has or will have. */
#pragma once

#include <sys/types.h>

#include "types.h"

struct bpf_program;
struct watchpoint;

/* @program runs after each write. Closing the watchpoint, or our death, takes it out. */
int watchpoint__open(const struct bpf_program *program, pid_t pid, u64 address,
		     struct watchpoint **watchpoint);
void watchpoint__close(struct watchpoint *watchpoint);

/*
 * Measures what the trap of one write costs, on ourselves. Keep the descriptor that it returns
 * open: the kernel can take seconds over the machine's first watchpoint, and later a thread waits
 * for us.
 */
int watchpoint_trial(u64 *trap_ns);
