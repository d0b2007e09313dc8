// SPDX-License-Identifier: BSD-2-Clause
/* How large an object is, counted as its type's __sizeof__ counts. */
#include <errno.h>

#include "python/dict.h"
#include "python/frame.h"

static int size_of_str(struct reader *reader, const struct object *object, struct object_size *size)
{
	struct str_info info;
	u64 text, utf8;

	if (str__info(reader, object, &info))
		return -EAGAIN;
	text = (info.length + 1) * info.char_size;
	if (info.compact) {
		size->fields = info.data - object->address - size->header;
		size->items = text;
	} else {
		size->buffer = text;
	}
	if (info.compact && info.ascii)
		return 0;
	utf8 = reader__field(reader, object->address, reader->shapes.str_utf8);
	if (utf8 && utf8 != info.data)
		size->buffer +=
			reader__field(reader, object->address, reader->shapes.str_utf8_length) + 1;
	return 0;
}

static u64 size_of_set_table(struct reader *reader, u64 set)
{
	const struct py_shapes *shapes = &reader->shapes;

	if (reader__field(reader, set, shapes->set_table) == set + shapes->set_small_table)
		return 0;
	return (reader__field(reader, set, shapes->set_mask) + 1) * 2 * WORD;
}

static u64 size_of_deque_blocks(struct reader *reader, u64 deque)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 slots = reader__field(reader, deque, shapes->deque_left_index) +
		    reader__field(reader, deque, reader->layout.var_size);

	return round_up(slots, shapes->deque_block_length) / shapes->deque_block_length *
	       (shapes->deque_block_next + WORD);
}

static u64 count_items(struct reader *reader, const struct object *object)
{
	const struct py_layout *layout = &reader->layout;
	u64 digits;

	switch (object->type->kind) {
	case KIND_BOOL:
	case KIND_INT:
		digits = int__digits(reader, object);
		return digits || layout->minor < 11 ? digits : 1;
	case KIND_FRAME:
	case KIND_GENERATOR:
		if (layout->minor >= 11)
			return frame__slots(reader, object);
		break;
	default:
		break;
	}
	return reader__field(reader, object->address, layout->var_size);
}

static int size_by_kind(struct reader *reader, const struct object *object,
			struct object_size *size)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 address = object->address;
	s64 allocated;

	switch (object->type->kind) {
	case KIND_STR:
		return size_of_str(reader, object, size);
	case KIND_DICT:
		if (dict__buffer_size(reader, address, &size->buffer))
			return -EAGAIN;
		size->buffer += order__size(reader, object);
		break;
	case KIND_LIST:
		/* It is -1 during a sort. */
		allocated = (s64)reader__field(reader, address, shapes->list_allocated);
		size->buffer = allocated < 0 ? 0 : allocated * WORD;
		break;
	case KIND_SET:
		size->buffer = size_of_set_table(reader, address);
		break;
	case KIND_DEQUE:
		size->buffer = size_of_deque_blocks(reader, address);
		break;
	case KIND_BYTEARRAY:
		size->buffer = reader__field(reader, address, shapes->bytearray_allocated);
		if (size->buffer && shapes->bytearray_bytes != ABSENT)
			size->buffer += reader->layout.bytes_data + 1;
		break;
	case KIND_BOOL:
		size->fields = reader->layout.int_digits - size->header;
		break;
	case KIND_TYPE:
		if (type__is_heap_at(reader, address))
			size->buffer = class__keys_size(reader, address);
		else
			*size = (struct object_size){
				.header = size->header,
				.fields = shapes->type_static_size - size->header,
			};
		break;
	default:
		break;
	}
	return 0;
}

int object__size(struct reader *reader, const struct object *object, struct object_size *size)
{
	const struct py_type *type = object->type;
	u64 items = type->itemsize ? count_items(reader, object) : 0;
	int err;

	*size = (struct object_size){
		.gc_prefix = type->gc_prefix,
		.managed_prefix = type->managed_prefix,
		.header = reader->shapes.object_header,
		.fields = type->basicsize - reader->shapes.object_header,
	};
	/* An extension may keep anything where the number of items usually is. */
	if (items > MAX_LENGTH && type->kind != KIND_PLAIN)
		return -EAGAIN;
	if (items <= (type->kind == KIND_PLAIN ? MAX_LENGTH >> 12 : MAX_LENGTH))
		size->items = items * type->itemsize;
	if (type->managed_prefix)
		size->attributes = object__attributes(reader, object).size;
	err = size_by_kind(reader, object, size);
	return !err && size->buffer > MAX_LENGTH ? -EAGAIN : err;
}
