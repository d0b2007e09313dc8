/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns an instruction's offset into a line number. */
#pragma once

#include <stddef.h>

#include "types.h"

struct line_table {
	const u8 *bytes; /* untrusted */
	size_t size;
	s32 first_line;
	int minor; /* each of 3.9, 3.10 and 3.11 brought a new format */
};

/* @offset is in bytes. An instruction that has no line gets the last line before it. */
s32 line_table__line(const struct line_table *table, s32 offset);
