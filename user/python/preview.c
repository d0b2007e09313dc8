// SPDX-License-Identifier: BSD-2-Clause
#include "python/preview.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "python/dict.h"
#include "python/frame.h"
#include "util/escape.h"
#include "util/log.h"

#define MAX_ITEMS 6
#define MAX_LEVELS 2
#define MAX_CHARACTERS 60
#define CUT_MARK "..."

struct preview {
	struct reader *reader;
	bool values;
	int level;
	size_t length;
	char text[2 * MAX_PREVIEW];
};

struct listing {
	struct preview *preview;
	int count;
};

static void put_object(struct preview *preview, u64 address);

static PRINTF_LIKE(2) void put(struct preview *preview, const char *format, ...)
{
	char *end = preview->text + preview->length;
	va_list args;

	va_start(args, format);
	vsnprintf(end, sizeof(preview->text) - preview->length, format, args);
	va_end(args);
	preview->length += strlen(end);
}

/* The fewest digits that give the number back. */
static void put_float(struct preview *preview, u64 bits)
{
	char text[32];
	double value;

	memcpy(&value, &bits, sizeof(value));
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	put(preview, "%s%s", isnan(value) ? "nan" : text, strpbrk(text, ".en") ? "" : ".0");
}

static void put_int(struct preview *preview, const struct object *object)
{
	s64 value;

	if (!int__value(preview->reader, object, &value))
		put(preview, "<int of %llu bits>", int__bit_length(preview->reader, object));
	else if (object->type->kind == KIND_BOOL)
		put(preview, value ? "True" : "False");
	else
		put(preview, "%lld", value);
}

static void put_character(struct preview *preview, u32 character, bool is_text)
{
	static const char special[] = "\n\r\t\\'", letters[] = "nrt\\'";
	const char *found = character && character < 0x80 ? strchr(special, (int)character) : NULL;
	char text[16];

	if (found)
		put(preview, "\\%c", letters[found - special]);
	else if (character < ' ' || (character >= 0x7f && character <= (is_text ? 0xa0 : 0xff)))
		put(preview, "\\x%02x", character);
	else
		put(preview, "%s", utf8_from_code_points(text, sizeof(text), &character, 1, 4));
}

static void put_text(struct preview *preview, const struct object *object)
{
	struct reader *reader = preview->reader;
	enum kind kind = object->type->kind;
	struct str_info info = { .length = object__length(reader, object), .char_size = 1 };

	if (kind == KIND_BYTES)
		info.data = object->address + reader->layout.bytes_data;
	else if (kind == KIND_BYTEARRAY)
		info.data = reader__field(reader, object->address, reader->shapes.bytearray_start);
	if (!preview->values || (kind == KIND_STR && str__info(reader, object, &info))) {
		put(preview, "<%s of %lld>", object->type->name, (s64)info.length);
		return;
	}
	put(preview, kind == KIND_STR ? "'" : "b'");
	for (u64 i = 0; i < info.length && i < MAX_CHARACTERS; i++) {
		u32 character = 0;

		memory__read(&reader->memory, info.data + i * info.char_size, &character,
			     info.char_size);
		put_character(preview, character, kind == KIND_STR);
	}
	put(preview, info.length > MAX_CHARACTERS ? "'" CUT_MARK : "'");
}

// NOLINTBEGIN(misc-no-recursion): MAX_LEVELS bounds it
static int put_item(void *ctx, const struct reference *reference)
{
	struct listing *listing = ctx;
	struct preview *preview = listing->preview;

	if (reference->kind > REFERENCE_VALUE)
		return 1;
	if (reference->kind == REFERENCE_VALUE) {
		put(preview, ": ");
	} else if (listing->count++) {
		put(preview, ", ");
	}
	if (listing->count > MAX_ITEMS || preview->level > MAX_LEVELS) {
		put(preview, CUT_MARK);
		return 1;
	}
	put_object(preview, reference->target);
	return 0;
}

static void put_container(struct preview *preview, const struct object *object,
			  const char *brackets)
{
	const struct py_type *type = object->type;
	struct listing listing = { preview, 0 };
	s64 length = object__length(preview->reader, object);
	bool named = (type->base && type->base->base) || strcmp(type->name, "frozenset") == 0 ||
		     type->kind == KIND_DEQUE || (type->kind == KIND_SET && !length);

	if (named)
		put(preview, "%s(", type->name);
	if (length || !named) {
		put(preview, "%c", brackets[0]);
		preview->level++;
		object__references(preview->reader, object,
				   &(struct visitor){ put_item, &listing });
		preview->level--;
		put(preview, "%s%c", type->kind == KIND_TUPLE && length == 1 ? "," : "",
		    brackets[1]);
	}
	if (named)
		put(preview, ")");
}

static void put_named(struct preview *preview, const struct object *object)
{
	struct reader *reader = preview->reader;
	const struct py_type *type = NULL;
	char name[MAX_NAME];
	u64 text = 0;

	if (object->type->kind == KIND_TYPE)
		type = reader__type(reader, object->address);
	else if (object->type->kind == KIND_FUNCTION)
		text = reader__field(reader, object->address, reader->shapes.function_qualname);
	else if (object->type->kind == KIND_GENERATOR)
		text = reader__field(reader, object->address, reader->shapes.generator_qualname);
	else if (object->type->kind == KIND_CODE)
		text = reader__field(reader, object->address, reader->layout.code_name);
	else if (object->type->kind == KIND_MODULE)
		text = dict__lookup(reader, object__attributes(reader, object).dict, "__name__");
	if (type)
		put(preview, "<class '%s'>", type->name);
	else if (!str__read(reader, text, name, sizeof(name)))
		put(preview, "<%s %s>", object->type->name, name);
	else
		put(preview, "<%s at %#llx>", object->type->name, object->address);
}

static void put_object(struct preview *preview, u64 address)
{
	struct reader *reader = preview->reader;
	struct object object;

	if (object__read(reader, address, &object)) {
		put(preview, "<gone>");
		return;
	}
	switch (object.type->kind) {
	case KIND_NONE:
		put(preview, "None");
		break;
	case KIND_BOOL:
	case KIND_INT:
		put_int(preview, &object);
		break;
	case KIND_FLOAT:
		put_float(preview, reader__field(reader, address, reader->shapes.float_value));
		break;
	case KIND_STR:
	case KIND_BYTES:
	case KIND_BYTEARRAY:
		put_text(preview, &object);
		break;
	case KIND_TUPLE:
		put_container(preview, &object, "()");
		break;
	case KIND_LIST:
	case KIND_DEQUE:
		put_container(preview, &object, "[]");
		break;
	case KIND_DICT:
	case KIND_SET:
		put_container(preview, &object, "{}");
		break;
	default:
		put_named(preview, &object);
	}
}
// NOLINTEND(misc-no-recursion)

char *object__preview(struct reader *reader, u64 address, bool values, char out[MAX_PREVIEW])
{
	struct preview preview = { .reader = reader, .values = values };
	size_t room = MAX_PREVIEW - strlen(CUT_MARK);

	put_object(&preview, address);
	escape_invalid(out, room, preview.text);
	if (preview.length >= room)
		memcpy(out + strlen(out), CUT_MARK, sizeof(CUT_MARK));
	return out;
}
