/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gets the target to map the gate's pages, without stopping it. A few instructions go into the
 * unused end of some file's last page of code, and the target's next birth runs them. Their record
 * lies past the end of the interpreter's data, where the next objsnoop finds it too.
 */
#pragma once

#include "gate/x86_patch.h"

struct boot_record {
	u64 magic;
	u64 base;
	u64 tracer; /* the slot that the bootstrap takes itself out of, from 3.13 */
	s64 result; /* of the last mmap */
	u32 armed;
	s32 hold; /* turns of a spin loop that the thread may still wait */
	u64 trap;
	u64 code;
};

struct bootstrap {
	const struct patcher *patcher;
	u64 address; /* of the record */
	struct boot_record record;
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
