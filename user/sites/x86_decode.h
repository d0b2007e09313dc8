/* SPDX-License-Identifier: BSD-2-Clause */
/* x86-64 instructions, reduced to what following a value needs. */
#pragma once

#include <stddef.h>

#include "types.h"

enum x86_register {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	REGISTER_COUNT,
	NO_REGISTER = REGISTER_COUNT,
	OTHER_REGISTER, /* a vector register, or ah and its like */
};

enum opcode {
	OP_OTHER,
	OP_NOP,
	OP_MOV, /* widening moves too */
	OP_LEA,
	OP_ADD,
	OP_SUB,
	OP_XOR,
	OP_EXCHANGE,
	OP_CMP,
	OP_TEST,
	OP_PUSH,
	OP_POP,
	OP_CALL,
	OP_JUMP,
	OP_BRANCH, /* a conditional jump */
	OP_STOP,   /* a return or a trap */
};

enum condition {
	IF_OTHER,
	IF_EQUAL,
	IF_NOT_EQUAL,
	IF_SIGN,
	IF_NOT_SIGN,
};

enum argument_kind {
	ARGUMENT_NONE,
	ARGUMENT_REGISTER,
	ARGUMENT_IMMEDIATE,
	ARGUMENT_MEMORY,
};

struct argument {
	u8 kind;
	u8 size;
	u8 reg; /* or the base; NO_REGISTER when @value is the whole address, rip-relative too */
	u8 index;
	u8 scale;
	bool thread_local;
	s64 value; /* an immediate, a jump's target or a displacement */
};

struct insn {
	u64 address;
	u8 length;
	u8 op;
	u8 condition;
	bool sets_flags;
	bool stores;	    /* to @to, which is memory */
	bool emulated;	    /* a uprobe here costs one trap, not two */
	u16 writes;	    /* a bit per register; a call's callee is not counted */
	struct argument to; /* the first operand, in Intel's order */
	struct argument from;
};

struct decoder;

int decoder__open(struct decoder **decoder);
void decoder__close(struct decoder *decoder);

/* False if the bytes are no instruction. */
bool decoder__decode(struct decoder *decoder, const u8 *bytes, size_t size, u64 address,
		     struct insn *insn);

static inline u64 insn__end(const struct insn *insn)
{
	return insn->address + insn->length;
}

static inline bool insn__transfers(const struct insn *insn)
{
	return insn->op == OP_CALL || insn->op == OP_JUMP || insn->op == OP_BRANCH;
}

/* Of a direct call, jump or branch; otherwise 0. */
static inline u64 insn__target(const struct insn *insn)
{
	return insn__transfers(insn) && insn->to.kind == ARGUMENT_IMMEDIATE ? insn->to.value : 0;
}

/* The memory operand, or NULL. */
static inline const struct argument *insn__memory(const struct insn *insn)
{
	if (insn->op == OP_NOP)
		return NULL;
	if (insn->to.kind == ARGUMENT_MEMORY)
		return &insn->to;
	return insn->from.kind == ARGUMENT_MEMORY ? &insn->from : NULL;
}

/* Memory at a register plus a displacement, or at a fixed address. */
static inline bool argument__is_plain(const struct argument *argument)
{
	return argument && argument->kind == ARGUMENT_MEMORY && argument->index == NO_REGISTER &&
	       argument->reg != OTHER_REGISTER && !argument->thread_local;
}

/* The fixed address that a memory operand names, or 0. */
static inline u64 argument__address(const struct argument *argument)
{
	return argument__is_plain(argument) && argument->reg == NO_REGISTER ? argument->value : 0;
}

static inline bool argument__is_register(const struct argument *argument)
{
	return argument->kind == ARGUMENT_REGISTER && argument->reg < REGISTER_COUNT;
}

static inline bool insn__zeroes(const struct insn *insn)
{
	return insn->op == OP_XOR && argument__is_register(&insn->to) &&
	       argument__is_register(&insn->from) && insn->to.reg == insn->from.reg;
}
