/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A hook is a global variable that decides a call: a flag that enables one, or a function pointer.
 * Inlined code tests it and branches to the call, or makes the call outright.
 */
#pragma once

#include "sites/x86_flow.h"

struct hook {
	u64 variable;
	u64 group;  /* the small struct that it is in: code may hold a pointer to that */
	u64 symbol; /* the exported variable that it is in, or 0 */
	bool is_flag;
	u64 callee; /* of a flag */
	/* Its callee is inlined too: a use is then known by the new count of 1, and has no call. */
	bool callee_inlined;
};

struct hook_use {
	struct {
		const struct insn *read;  /* of the variable */
		const struct insn *guard; /* the branch on it; NULL if the call is made outright */
		const struct insn *call;  /* or tail jump */
	} at;
	bool taken;		   /* whether the guard jumps to reach the call */
	bool conditional;	   /* something else can still avert the call after the guard */
	struct value arguments[3]; /* in terms of the registers at the guard, or else at the read */
};

struct hook_uses {
	struct table list; /* of struct hook_use */
	u32 unexplained;   /* reads that could not be followed, calls that no read leads to */
};

/* Finds the hook that the exported @function uses first. Set @hook->is_flag beforehand. */
bool hook__learn(struct code *code, const char *function, struct hook *hook);

/* Release the result with table__clear(). */
void hook__find_uses(struct code *code, const struct hook *hook, struct hook_uses *uses);
