/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/escape.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_PIECE 12

struct writer {
	char *out;
	size_t size;
	size_t used;
};

static bool append(struct writer *writer, const char *piece, size_t length)
{
	if (writer->used + length >= writer->size)
		return false;
	memcpy(writer->out + writer->used, piece, length);
	writer->used += length;
	return true;
}

static bool append_escape(struct writer *writer, u32 point)
{
	char piece[LONGEST_PIECE];

	return append(writer, piece,
		      snprintf(piece, sizeof(piece), point < 0x100 ? "\\x%02x" : "\\u%04x", point));
}

static bool is_scalar(u32 point)
{
	return point < 0xd800 || (point > 0xdfff && point <= 0x10ffff);
}

static int encoded_length(u32 point)
{
	return point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
}

/* Returns the character's length, or 0 if there is no valid one. It must not depend on a locale. */
static int decode(const u8 *text, u32 *point)
{
	int length = text[0] < 0x80 ? 1 : text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;

	if ((text[0] & 0xc0) == 0x80 || text[0] > 0xf4)
		return 0;
	*point = length == 1 ? text[0] : text[0] & (0x7f >> length);
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (text[i] & 0x3f);
	}
	return is_scalar(*point) && encoded_length(*point) == length ? length : 0;
}

static bool steers_terminal(u32 point)
{
	return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static char *escape(char *out, size_t size, const char *text, bool for_terminal)
{
	struct writer writer = { out, size, 0 };
	bool fits = true;

	while (*text && fits) {
		u32 point;
		int length = decode((const u8 *)text, &point);

		if (!length)
			fits = append_escape(&writer, (u8)*text++);
		else if (for_terminal && steers_terminal(point))
			fits = append_escape(&writer, point);
		else
			fits = append(&writer, text, length);
		text += length;
	}
	out[writer.used] = '\0';
	return out;
}

char *escape_invalid(char *out, size_t size, const char *text)
{
	return escape(out, size, text, false);
}

char *escape_terminal(char *out, size_t size, const char *text)
{
	return escape(out, size, text, true);
}

static bool append_code_point(struct writer *writer, u32 point)
{
	int length = encoded_length(point);
	char piece[4];

	if (!point || !is_scalar(point))
		return append_escape(writer, point);
	for (int i = length - 1; i > 0; i--, point >>= 6)
		piece[i] = (char)(0x80 | (point & 0x3f));
	piece[0] = (char)(length == 1 ? point : (0xf00 >> length) | point);
	return append(writer, piece, length);
}

char *utf8_from_code_points(char *out, size_t size, const void *data, size_t count, int char_size)
{
	struct writer writer = { out, size, 0 };

	for (size_t i = 0; i < count; i++) {
		u32 point = 0;

		memcpy(&point, (const u8 *)data + i * char_size, char_size);
		if (!append_code_point(&writer, point))
			break;
	}
	out[writer.used] = '\0';
	return out;
}
