// SPDX-License-Identifier: BSD-2-Clause
#include "python/object.h"

#include <errno.h>

#include "util/escape.h"

#define INT_TAG_BITS 3
#define INT_TAG_SIGN 3
#define INT_TAG_NEGATIVE 2
#define DIGIT_BITS 30
#define MAX_TEXT 1024 /* characters */

int object__read(struct reader *reader, u64 address, struct object *object)
{
	const struct py_layout *layout = &reader->layout;
	int err;

	object->address = address;
	object->header = (struct object_header){ 0 };
	/* With constant sizes the copies are inlined. */
	if (layout->free_threaded)
		err = memory__read(&reader->memory, address, &object->header, 4 * WORD);
	else
		err = memory__read(&reader->memory, address, &object->header, 2 * WORD);
	if (err)
		return err;
	object->type = reader__type(reader, header__type(layout, &object->header));
	if (!object->type || address % WORD)
		return -ENOENT;
	return header__counts(layout, &object->header, address) ? 0 : -ESTALE;
}

bool object__read_as(struct reader *reader, u64 address, enum kind kind, struct object *object)
{
	return address && !object__read(reader, address, object) && object->type->kind == kind;
}

static bool has_gc_bit(const struct reader *reader, const struct object *object, s32 bit)
{
	return bit != ABSENT && ((const u8 *)&object->header)[reader->shapes.object_gc_bits] & bit;
}

bool object__is_tracked(struct reader *reader, const struct object *object)
{
	const struct py_shapes *shapes = &reader->shapes;

	if (!object->type->gc)
		return false;
	if (reader->layout.free_threaded)
		return has_gc_bit(reader, object, shapes->gc_tracked_bit);
	/* 3.12 keeps immortal objects on a list that it never looks at. */
	if (header__immortal(&reader->layout, &object->header) ||
	    (object->type->kind == KIND_TYPE && !type__is_heap_at(reader, object->address)))
		return false;
	return reader__word(reader, object->address - shapes->gc_header) != 0;
}

bool object__is_static(struct reader *reader, const struct object *object)
{
	return reader__is_static(reader, object->address) ||
	       (object->type->kind == KIND_TYPE && !type__is_heap_at(reader, object->address));
}

bool object__is_uncounted(const struct reader *reader, const struct object *object)
{
	return header__immortal(&reader->layout, &object->header) ||
	       has_gc_bit(reader, object, reader->shapes.gc_deferred_bit);
}

s64 object__length(struct reader *reader, const struct object *object)
{
	s32 offset;
	u64 length;

	switch (object->type->kind) {
	case KIND_STR:
		offset = reader->layout.str_length;
		break;
	case KIND_BYTES:
	case KIND_BYTEARRAY:
	case KIND_TUPLE:
	case KIND_LIST:
	case KIND_DEQUE:
		offset = reader->layout.var_size;
		break;
	case KIND_DICT:
		offset = reader->shapes.dict_used;
		break;
	case KIND_SET:
		offset = reader->shapes.set_used;
		break;
	default:
		return -1;
	}
	length = reader__field(reader, object->address, offset);
	return length <= MAX_LENGTH ? (s64)length : -1;
}

static u64 count_digits(struct reader *reader, const struct object *object, bool *negative)
{
	u64 size = reader__field(reader, object->address, reader->layout.int_size);

	if (reader->layout.minor >= 12) {
		*negative = (size & INT_TAG_SIGN) == INT_TAG_NEGATIVE;
		return size >> INT_TAG_BITS;
	}
	*negative = (s64)size < 0;
	return *negative ? -size : size;
}

u64 int__digits(struct reader *reader, const struct object *object)
{
	bool negative;

	return count_digits(reader, object, &negative);
}

u64 int__bit_length(struct reader *reader, const struct object *object)
{
	u64 last = int__digits(reader, object) - 1;
	u32 top = memory__int(&reader->memory,
			      object->address + reader->layout.int_digits + last * sizeof(top));

	return top ? last * DIGIT_BITS + 32 - __builtin_clz(top) : 0;
}

bool int__value(struct reader *reader, const struct object *object, s64 *value)
{
	bool negative;
	u64 count = count_digits(reader, object, &negative), magnitude = 0;
	u32 digits[3];

	if (count > ARRAY_SIZE(digits) ||
	    memory__read(&reader->memory, object->address + reader->layout.int_digits, digits,
			 count * sizeof(digits[0])))
		return false;
	while (count--) {
		if (magnitude >> (63 - DIGIT_BITS) || digits[count] >> DIGIT_BITS)
			return false;
		magnitude = magnitude << DIGIT_BITS | digits[count];
	}
	*value = negative ? -(s64)magnitude : (s64)magnitude;
	return true;
}

int str__info(struct reader *reader, const struct object *object, struct str_info *info)
{
	const struct py_layout *layout = &reader->layout;
	u32 state = memory__int(&reader->memory, object->address + layout->str_state);
	u32 form = state >> layout->str_kind_shift;

	*info = (struct str_info){
		.length = reader__field(reader, object->address, layout->str_length),
		.interned = state & 3,
		.char_size = form & 7,
		.compact = form >> 3 & 1,
		.ascii = form >> 4 & 1,
	};
	if (info->length > MAX_LENGTH || __builtin_popcount(info->char_size) != 1)
		return -EAGAIN;
	if (!info->compact)
		info->data = reader__field(reader, object->address, layout->str_data_pointer);
	else if (info->ascii)
		info->data = object->address + layout->str_ascii_data;
	else
		info->data = object->address + layout->str_compact_data;
	return 0;
}

int str__read(struct reader *reader, u64 address, char *out, size_t size)
{
	struct str_info info;
	struct object object;
	u32 data[MAX_TEXT];
	u64 count;

	out[0] = '\0';
	if (!object__read_as(reader, address, KIND_STR, &object) ||
	    str__info(reader, &object, &info))
		return -ENOENT;
	count = info.length < size ? info.length : size;
	if (count > MAX_TEXT)
		count = MAX_TEXT;
	if (memory__read(&reader->memory, info.data, data, count * info.char_size))
		return -EFAULT;
	utf8_from_code_points(out, size, data, count, (int)info.char_size);
	return 0;
}

u64 tuple__item(struct reader *reader, u64 tuple, u64 index)
{
	if (!tuple || index >= reader__field(reader, tuple, reader->layout.var_size))
		return 0;
	return reader__word(reader, tuple + reader->layout.tuple_items + index * WORD);
}
