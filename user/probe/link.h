/* SPDX-License-Identifier: BSD-2-Clause */
/* A set of uprobes in one file, for one process. Closing it, or our death, takes them out. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "types.h"

struct bpf_program;
struct link;
struct process;

/* Call before the program is loaded: what it is loaded as depends on the kernel. */
void link__prepare(struct bpf_program *program);

int link__attach(const struct bpf_program *program, pid_t pid, int file_fd, const u64 *file_offsets,
		 const u64 *cookies, size_t count, struct link **link);

/* The kernel is slow to close links, so this only starts to. */
void link__close(struct link *link);
/* Returns once no probe of a closed link is left in any process. */
void link__wait_closed(void);

/*
 * A forked child has its parent's breakpoints, and traps on them for nothing until some link on the
 * same offsets is closed. This takes those of @link out of a child that will get no link of its
 * own.
 */
int link__disinherit(const struct link *link, struct process *child);

/* Whether one link can hold many probes. If not, each is a perf event. */
bool link__kernel_has_multi(void);
