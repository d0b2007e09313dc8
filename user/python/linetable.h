/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns an instruction's offset into a line number. */
#pragma once

#include <stddef.h>

#include "types.h"

struct line_table {
	struct line_start *starts;
	u32 count;
	s32 first_line;
};

/* @bytes is a code object's table, and untrusted. 3.9, 3.10 and 3.11 each brought a new format. */
int line_table__decode(struct line_table *table, const u8 *bytes, size_t size, s32 first_line,
		       int minor);
void line_table__clear(struct line_table *table);

/* @offset is in bytes. An instruction that has no line gets the last line before it. */
s32 line_table__line(const struct line_table *table, s32 offset);
