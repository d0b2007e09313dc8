// SPDX-License-Identifier: BSD-2-Clause
/* The memory that an object keeps outside of itself. */
#include "python/dict.h"

static int visit_pointer(struct reader *reader, u64 address, s32 offset,
			 const struct visitor *visitor)
{
	return visitor__field(visitor, reader__field(reader, address, offset), NULL);
}

/* Before 3.13 an array of values begins with a prefix, whose last byte says how long it is. */
static int visit_values(struct reader *reader, u64 values, const struct visitor *visitor)
{
	int minor = reader->layout.minor;

	if (values && (minor == 11 || minor == 12))
		values -= memory__byte(&reader->memory, values - 1);
	return visitor__field(visitor, values, NULL);
}

static int dict_blocks(struct reader *reader, u64 dict, const struct visitor *visitor)
{
	u64 values = reader__field(reader, dict, reader->shapes.dict_values);

	/* The keys of a dict with values of its own are shared. */
	return values ? visit_values(reader, values, visitor)
		      : visit_pointer(reader, dict, reader->layout.dict_keys, visitor);
}

static int deque_blocks(struct reader *reader, const struct object *deque,
			const struct visitor *visitor)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 block = reader__field(reader, deque->address, shapes->deque_left_block);
	u64 last = reader__field(reader, deque->address, shapes->deque_left_index) +
		   object__length(reader, deque);
	struct loop_guard guard = { 0 };
	int err = 0;

	for (u64 slot = 0; !err && block && (!slot || slot < last) && last < MAX_LENGTH &&
			   !loop_guard__trips(&guard, block);
	     slot += shapes->deque_block_length) {
		err = visitor__field(visitor, block, NULL);
		block = reader__field(reader, block, shapes->deque_block_next);
	}
	return err;
}

static int content_blocks(struct reader *reader, const struct object *object,
			  const struct visitor *visitor)
{
	const struct py_shapes *shapes = &reader->shapes;

	switch (object->type->kind) {
	case KIND_LIST:
		return visit_pointer(reader, object->address, shapes->list_items, visitor);
	case KIND_SET:
		return visit_pointer(reader, object->address, shapes->set_table, visitor);
	case KIND_BYTEARRAY:
		return visit_pointer(reader, object->address, shapes->bytearray_start, visitor);
	case KIND_DICT:
		return dict_blocks(reader, object->address, visitor);
	case KIND_DEQUE:
		return deque_blocks(reader, object, visitor);
	default:
		return 0;
	}
}

bool type__has_blocks(const struct py_type *type)
{
	return type->opaque || type->managed_prefix || type->kind == KIND_LIST ||
	       type->kind == KIND_SET || type->kind == KIND_BYTEARRAY || type->kind == KIND_DICT ||
	       type->kind == KIND_DEQUE;
}

int object__blocks(struct reader *reader, const struct object *object,
		   const struct visitor *visitor)
{
	const struct py_type *type = object->type;
	int err = content_blocks(reader, object, visitor);

	if (!err && type->managed_prefix)
		err = visit_values(reader, object__attributes(reader, object).values, visitor);
	for (u32 i = 0; !err && i < type->field_count; i++) {
		struct reference guess = { .kind = REFERENCE_GUESS };

		if (type->fields[i].name)
			continue;
		guess.target = reader__word(reader, object->address + type->fields[i].offset);
		if (guess.target - object->address >= type->basicsize)
			err = visitor__visit(visitor, guess);
	}
	return err;
}
