// SPDX-License-Identifier: BSD-2-Clause
/*
 * In `b = a`, `f(a)` and `[a]` the count rises when `a` is loaded, and the instruction that says
 * what for then takes over that reference without a write. So follow the value down the stack.
 */
#include "python/bytecode.h"

#include <fnmatch.h>
#include <string.h>

#define CODE_UNIT 2
#define MAX_STEPS 64

struct instruction {
	const char *name;
	u32 argument;
	size_t end;
};

struct effect {
	const char *pattern;
	u8 pops;
	u8 pops_per_argument;
	u8 pushes;
	u8 flag_since; /* the minor version from which bit 0 of the argument pushes one more */
};

/* The first match counts. The search ends at any instruction that is not listed. */
static const struct effect effects[] = {
	{ "LOAD_*__*", 0, 0, 1, 0 },
	{ "LOAD_FAST*_LOAD_FAST*", 0, 0, 2, 0 },
	{ "LOAD_GLOBAL", 0, 0, 1, 11 },
	{ "LOAD_ATTR", 1, 0, 1, 12 },
	{ "LOAD_SUPER_ATTR", 3, 0, 1, 12 },
	{ "LOAD_METHOD", 1, 0, 2, 0 },
	{ "LOAD_SPECIAL", 1, 0, 2, 0 },
	{ "LOAD_FROM_*", 1, 0, 1, 0 },
	{ "LOAD_*", 0, 0, 1, 0 },
	{ "PUSH_NULL", 0, 0, 1, 0 },
	{ "NOP", 0, 0, 0, 0 },
	{ "NOT_TAKEN", 0, 0, 0, 0 },
	{ "PRECALL", 0, 0, 0, 0 },
	{ "KW_NAMES", 0, 0, 0, 0 },
	{ "CALL", 2, 1, 1, 0 },
	{ "CALL_KW", 3, 1, 1, 0 },
	{ "CALL_METHOD", 2, 1, 1, 0 },
	{ "CALL_FUNCTION", 1, 1, 1, 0 },
	{ "CALL_FUNCTION_KW", 2, 1, 1, 0 },
	{ "BUILD_MAP", 0, 2, 1, 0 },
	{ "BUILD_CONST_KEY_MAP", 1, 1, 1, 0 },
	{ "BUILD_[LST]*", 0, 1, 1, 0 },
	{ "LIST_APPEND", 1, 0, 0, 0 },
	{ "SET_ADD", 1, 0, 0, 0 },
	{ "MAP_ADD", 2, 0, 0, 0 },
	{ "STORE_SUBSCR", 3, 0, 0, 0 },
	{ "STORE_ATTR", 2, 0, 0, 0 },
	{ "STORE_FAST_STORE_FAST", 2, 0, 0, 0 },
	{ "STORE_FAST_LOAD_FAST", 1, 0, 1, 0 },
	{ "STORE_[FNGD]*", 1, 0, 0, 0 },
	{ "BINARY_SLICE", 3, 0, 1, 0 },
	{ "BINARY_*", 2, 0, 1, 0 },
	{ "INPLACE_*", 2, 0, 1, 0 },
	{ "*_OP", 2, 0, 1, 0 },
	{ "UNARY_*", 1, 0, 1, 0 },
	{ "POP_TOP", 1, 0, 0, 0 },
	{ "RETURN_VALUE", 1, 0, 0, 0 },
	{ "YIELD_VALUE", 1, 0, 1, 0 },
};

static const struct effect *effect_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(effects); i++)
		if (!fnmatch(effects[i].pattern, name, 0))
			return &effects[i];
	return NULL;
}

static bool decode(const struct py_opcodes *opcodes, const u8 *code, size_t size, size_t at,
		   struct instruction *instruction)
{
	for (u32 argument = 0; at + CODE_UNIT <= size; at += CODE_UNIT) {
		const char *name = opcodes->names[code[at]];

		/* These hide the real opcode, and with it where the next instruction starts. */
		if (!name || !strcmp(name, "ENTER_EXECUTOR") || strstr(name, "INSTRUMENTED_"))
			return false;
		argument = argument << 8 | code[at + 1];
		if (strcmp(name, "EXTENDED_ARG") != 0) {
			size_t units = 1 + opcodes->caches[code[at]];

			*instruction =
				(struct instruction){ name, argument, at + units * CODE_UNIT };
			return true;
		}
	}
	return false;
}

static const char *consumer_after(const struct py_opcodes *opcodes, int minor, const u8 *code,
				  size_t size, struct instruction at)
{
	u64 above = 0;

	for (int i = 0; i < MAX_STEPS && decode(opcodes, code, size, at.end, &at); i++) {
		const struct effect *effect = effect_of(at.name);

		if (!effect)
			break;
		u64 pops = effect->pops + (u64)effect->pops_per_argument * at.argument;

		if (pops > above)
			return at.name;
		above += effect->pushes - pops;
		if (effect->flag_since && minor >= effect->flag_since)
			above += at.argument & 1;
	}
	return NULL;
}

struct bytecode_step bytecode__step(const struct py_opcodes *opcodes, int minor, const u8 *code,
				    size_t size, size_t offset, bool rising)
{
	struct instruction at = { 0 };

	do {
		if (!decode(opcodes, code, size, at.end, &at))
			return (struct bytecode_step){ .offset = offset };
	} while (at.end <= offset);

	/*
	 * Once warm, 3.11 and 3.12 run a store and the next load as one instruction, even across
	 * lines. Our copy may be from before that, but a store never raises a count.
	 */
	if (rising && (minor == 11 || minor == 12) && !fnmatch("STORE_FAST*", at.name, 0)) {
		offset = at.end;
		decode(opcodes, code, size, offset, &at);
	}
	/* A specialised PRECALL makes the call itself. */
	if (!strcmp(at.name, "PRECALL"))
		decode(opcodes, code, size, at.end, &at);
	return (struct bytecode_step){ at.name, consumer_after(opcodes, minor, code, size, at),
				       offset };
}
