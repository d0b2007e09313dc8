/* SPDX-License-Identifier: BSD-2-Clause */
/* Following values through code: forwards along one path, and backwards to where they were set. */
#pragma once

#include "site.h"
#include "sites/x86_code.h"

#define MACHINE_SLOTS 12

enum value_form {
	VALUE_UNKNOWN = OPERAND_UNKNOWN,
	VALUE_CONSTANT = OPERAND_CONSTANT,
	VALUE_REGISTER = OPERAND_REGISTER,
	VALUE_MEMORY = OPERAND_MEMORY,
	VALUE_GLOBAL = 0xff, /* what the variable at @offset holds */
};

/* A value, in terms of the registers and memory at the start of the path. */
struct value {
	u8 form;
	u8 reg;
	u64 offset;
};

struct machine {
	struct value registers[REGISTER_COUNT];
	struct value compared[2]; /* what the flags stand for */
	struct {
		struct value address;
		struct value content;
	} slots[MACHINE_SLOTS]; /* what the path has stored */
	u32 slot_count;
	bool memory_changed; /* in places that @slots does not list */
};

static inline bool value__equals(struct value a, struct value b)
{
	return a.form != VALUE_UNKNOWN && a.form == b.form && a.reg == b.reg &&
	       a.offset == b.offset;
}

/* OPERAND_UNKNOWN if a probe could not read it. */
struct operand value__operand(struct value value);

void machine__start(struct machine *machine);
/* A call is stepped over. */
void machine__step(struct machine *machine, const struct code *code, const struct insn *insn);
struct value machine__read(const struct machine *machine, const struct code *code,
			   const struct argument *argument);
struct value machine__address(const struct machine *machine, const struct argument *memory);
/* Whether a register, a stored word or the flags still stand for @value. */
bool machine__holds(const struct machine *machine, struct value value);
/* Where a probe would now find @value. */
struct operand machine__locate(const struct machine *machine, struct value value);

enum origin {
	ORIGIN_CONSTANT,
	ORIGIN_OTHER,
	ORIGIN_UNKNOWN, /* some path could not be followed back */
};

/*
 * Looks for a path on which @reg holds a constant just before @insn. If *@value is not 0, only that
 * constant will do.
 */
enum origin code__origin(struct code *code, const struct insn *insn, u8 reg, u64 *value);

/* The fixed address that the memory operand of @insn comes to, through a register too; or 0. */
u64 code__accessed(struct code *code, const struct insn *insn);
