/* SPDX-License-Identifier: BSD-2-Clause */
/* How to bring every birth of one binary to the gate. Addresses are the file's own. */
#pragma once

#include "sites/sites.h"
#include "util/table.h"

/* Ends every refusal to put the gate in. */
#define EXACT_HINT "; --exact needs no gate, but slows a program tenfold or more"

#define SPARE_BYTES 24
#define PAD_BYTES 5
#define MAX_INLINED_SITES 4

/* A branch that tests the birth hook. */
struct gate_branch {
	u64 address;
	u64 target;
	u64 pad; /* padding that a short branch reaches its trampoline through, or 0 */
	u8 length;
	bool taken; /* whether it jumps to reach the hook's call */
	/*
	 * With a trampoline, the branch is aimed at that. Otherwise the birth makes the hook's
	 * call, and a reference leads it to the gate.
	 */
	bool trampoline;
	u8 scratch; /* a register that is known to hold 0 while no hook is set, or NO_REGISTER */
	struct operand object;
};

/* A use of the hook, by the address of the 32-bit displacement with which it reaches the anchor. */
struct gate_reference {
	u64 displacement;
	bool birth; /* otherwise only deaths use it */
};

struct gate_plan {
	struct table branches;	 /* of struct gate_branch */
	struct table references; /* of struct gate_reference */
	u64 anchor;
	bool anchor_is_pointer; /* the references load a function from it; else they call it */
	bool hook_is_flag;	/* up to 3.12 */
	u64 hook;
	u64 hook_callee; /* 0 if it is inlined: then there are few branches, all with trampolines */
	u64 trap;	 /* harmless to call, and never run by the interpreter */
	bool trap_is_stepped;
	u64 allocators[DOMAIN_COUNT];
	u64 default_malloc; /* of objects, unless PYTHONMALLOC says otherwise */
	u64 id_function_slot;
	u64 id_function;
	u64 spare; /* SPARE_BYTES of writable data that nothing reads */
	u64 text_start;
	u64 text_end;
};

int gate_plan__new(const struct binary *binary, const struct py_layout *layout,
		   const struct sites *sites, struct gate_plan **plan);
void gate_plan__free(struct gate_plan *plan);
