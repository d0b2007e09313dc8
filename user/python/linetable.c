/* SPDX-License-Identifier: BSD-2-Clause */
#include "python/linetable.h"

#include <errno.h>
#include <stdlib.h>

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

struct line_start {
	s32 offset;
	s32 line;
};

struct decoder {
	const u8 *bytes;
	size_t size;
	s64 offset;
	s64 line;
	struct line_table *table; /* only counted into while it has no starts */
};

static s32 plausible(s64 line)
{
	return line < 0 || line > __INT32_MAX__ ? 0 : (s32)line;
}

static void change_line(struct decoder *decoder, s64 change)
{
	struct line_table *table = decoder->table;

	if (!change || decoder->offset > __INT32_MAX__)
		return;
	decoder->line += change;
	if (table->starts)
		table->starts[table->count] =
			(struct line_start){ (s32)decoder->offset, plausible(decoder->line) };
	table->count++;
}

/* Pairs of the distance to a line's start and the change of line. */
static void decode_39(struct decoder *decoder)
{
	for (size_t i = 0; i + 1 < decoder->size; i += 2) {
		decoder->offset += decoder->bytes[i];
		change_line(decoder, (signed char)decoder->bytes[i + 1]);
	}
}

/* Pairs of a range's length and its change of line. */
static void decode_310(struct decoder *decoder)
{
	for (size_t i = 0; i + 1 < decoder->size; i += 2) {
		if ((signed char)decoder->bytes[i + 1] != NO_LINE_DELTA)
			change_line(decoder, (signed char)decoder->bytes[i + 1]);
		decoder->offset += decoder->bytes[i];
	}
}

static s64 signed_varint(const struct decoder *decoder, size_t at)
{
	u64 value = 0;

	for (int shift = 0; at < decoder->size && shift < 32; shift += VARINT_BITS) {
		value |= (u64)(decoder->bytes[at] & (VARINT_MORE - 1)) << shift;
		if (!(decoder->bytes[at++] & VARINT_MORE))
			break;
	}
	return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* Entries of varying length. Only an entry's first byte has its top bit set. */
static void decode_311(struct decoder *decoder)
{
	for (size_t i = 0; i < decoder->size; i++) {
		int kind = decoder->bytes[i] >> 3 & 15;

		if (!(decoder->bytes[i] & ENTRY_START))
			continue;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			change_line(decoder, signed_varint(decoder, i + 1));
		else if (kind > LOCATION_ONE_LINE_0 && kind != LOCATION_NONE)
			change_line(decoder, kind - LOCATION_ONE_LINE_0);
		decoder->offset += (s64)((decoder->bytes[i] & 7) + 1) * CODE_UNIT;
	}
}

int line_table__decode(struct line_table *table, const u8 *bytes, size_t size, s32 first_line,
		       int minor)
{
	void (*decode)(struct decoder *) = minor == 9	 ? decode_39
					   : minor == 10 ? decode_310
							 : decode_311;

	*table = (struct line_table){ .first_line = plausible(first_line) };
	decode(&(struct decoder){ bytes, size, 0, first_line, table });
	if (!table->count)
		return 0;
	table->starts = calloc(table->count, sizeof(*table->starts));
	table->count = 0;
	if (!table->starts)
		return -ENOMEM;
	decode(&(struct decoder){ bytes, size, 0, first_line, table });
	return 0;
}

void line_table__clear(struct line_table *table)
{
	free(table->starts);
	*table = (struct line_table){ 0 };
}

s32 line_table__line(const struct line_table *table, s32 offset)
{
	u32 begun = 0, limit = table->count;

	while (begun < limit) {
		u32 middle = begun + (limit - begun) / 2;

		if (table->starts[middle].offset <= offset)
			begun = middle + 1;
		else
			limit = middle;
	}
	return begun ? table->starts[begun - 1].line : table->first_line;
}
