/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gets the target to map the gate's pages, without stopping it. A few instructions go into the
 * unused end of some file's last page of code, and the target's next birth runs them. What they
 * write goes to a cell of the interpreter's data that nothing reads, where the next objsnoop finds
 * it too. The end of the last page of data would not do: musl gives that to malloc.
 */
#pragma once

#include "gate/x86_patch.h"

/* Follows the code. */
struct boot_record {
	u64 base;
	u64 tracer; /* the slot that the bootstrap takes itself out of, from 3.13 */
	u64 trap;
	u64 cell;
	u64 magic;
};

struct boot_cell {
	u64 code;
	s64 result; /* of the last mmap */
	u32 armed;
	s32 hold; /* turns of a spin loop that the thread may still wait */
};

struct bootstrap {
	const struct patcher *patcher;
	struct boot_record record; /* both all zero if there is none */
	struct boot_cell cell;
};

/* Reads the record, if there is one. Writes nothing. */
int bootstrap__open(struct bootstrap *bootstrap, const struct patcher *patcher);

/* Where the gate's pages are, or 0. */
u64 bootstrap__base(const struct bootstrap *bootstrap);

/* The thread that runs it waits for bootstrap__release(), but at most @hold turns. */
int bootstrap__arm(struct bootstrap *bootstrap, s32 hold);
int bootstrap__hold(struct bootstrap *bootstrap, s32 hold);
/* Whether the thread is still waiting. */
bool bootstrap__holds(struct bootstrap *bootstrap);

/* Returns 1 once the pages are there, and 0 while no birth has come. */
int bootstrap__poll(struct bootstrap *bootstrap);

/* Whether the interpreter's tracer slot leads to the bootstrap. */
bool bootstrap__in_slot(const struct bootstrap *bootstrap);

/* Lets a waiting thread go, and calls off a bootstrap that has not run. */
int bootstrap__release(struct bootstrap *bootstrap);

/* What seccomp__tolerates() says of its system calls, before their addresses are chosen. */
int bootstrap__tolerated(pid_t pid);
