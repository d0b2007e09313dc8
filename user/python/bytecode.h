/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads what an instruction does, and what becomes of its result. */
#pragma once

#include "python/interpreter.h"

/* Plain opcode names, or NULL where they cannot be told. */
struct bytecode_step {
	const char *opcode;
	const char *consumer; /* the later instruction that takes the result off the stack */
	size_t offset;
};

/* @offset, in bytes, may be inside the instruction's caches. @rising: it raised a refcount. */
struct bytecode_step bytecode__step(const struct py_opcodes *opcodes, int minor, const u8 *code,
				    size_t size, size_t offset, bool rising);
