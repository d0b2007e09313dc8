/* SPDX-License-Identifier: BSD-2-Clause */
#include "python/linetable.h"

#define CODE_UNIT 2
#define NO_LINE_DELTA (-128)

#define ENTRY_START 0x80
#define VARINT_MORE 0x40
#define VARINT_BITS 6

enum location_kind {
	LOCATION_ONE_LINE_0 = 10, /* 11 and 12 go on by one and two lines */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

/* Pairs of the distance to a line's start and the change of line. */
static s64 change_39(const struct line_table *table, s32 offset)
{
	s64 start = 0, change = 0;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		start += table->bytes[i];
		if (start > offset)
			break;
		change += (signed char)table->bytes[i + 1];
	}
	return change;
}

/* Pairs of a range's length and its change of line. */
static s64 change_310(const struct line_table *table, s32 offset)
{
	s64 end = 0, change = 0;

	for (size_t i = 0; i + 1 < table->size && end <= offset; i += 2) {
		end += table->bytes[i];
		if ((signed char)table->bytes[i + 1] != NO_LINE_DELTA)
			change += (signed char)table->bytes[i + 1];
	}
	return change;
}

static s64 signed_varint(const struct line_table *table, size_t at)
{
	u64 value = 0;

	for (int shift = 0; at < table->size && shift < 32; shift += VARINT_BITS) {
		value |= (u64)(table->bytes[at] & (VARINT_MORE - 1)) << shift;
		if (!(table->bytes[at++] & VARINT_MORE))
			break;
	}
	return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* Entries of varying length. Only an entry's first byte has its top bit set. */
static s64 change_311(const struct line_table *table, s32 offset)
{
	s64 end = 0, change = 0;

	for (size_t i = 0; i < table->size && end <= offset; i++) {
		int kind = table->bytes[i] >> 3 & 15;

		if (!(table->bytes[i] & ENTRY_START))
			continue;
		end += (s64)((table->bytes[i] & 7) + 1) * CODE_UNIT;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			change += signed_varint(table, i + 1);
		else if (kind > LOCATION_ONE_LINE_0 && kind != LOCATION_NONE)
			change += kind - LOCATION_ONE_LINE_0;
	}
	return change;
}

s32 line_table__line(const struct line_table *table, s32 offset)
{
	s64 line = table->first_line;

	if (table->minor == 9)
		line += change_39(table, offset);
	else if (table->minor == 10)
		line += change_310(table, offset);
	else
		line += change_311(table, offset);
	return line < 0 || line > __INT32_MAX__ ? 0 : (s32)line;
}
