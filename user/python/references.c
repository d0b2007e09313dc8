// SPDX-License-Identifier: BSD-2-Clause
#include "python/references.h"

#include <errno.h>

#include "python/dict.h"
#include "python/frame.h"

#define MAX_GUESSED_ITEMS 256

static int class_references(struct reader *reader, u64 type, const struct visitor *visitor)
{
	const struct py_shapes *shapes = &reader->shapes;
	const struct {
		s32 offset;
		const char *name;
	} fields[] = {
		{ shapes->class_name, "__name__" },
		{ shapes->class_qualname, "__qualname__" },
		{ shapes->class_slots, "ht_slots" },
		{ shapes->class_module, "ht_module" },
		{ shapes->type_subclasses, "tp_subclasses" },
	};
	struct py_type *described = reader__type(reader, type);
	const struct shared_keys *keys;
	int err = 0;

	if (!described || !described->heap)
		return 0;
	for (size_t i = 0; !err && i < ARRAY_SIZE(fields); i++)
		err = visitor__field(visitor, reader__field(reader, type, fields[i].offset),
				     fields[i].name);
	keys = type__shared_keys(reader, described);
	for (u32 i = 0; !err && i < keys->count; i++)
		err = visitor__field(visitor, keys->names[i], "ht_cached_keys");
	return err;
}

/* The items of an unknown container, such as a node of a context's mapping. */
static int guess_items(struct reader *reader, const struct object *object,
		       const struct visitor *visitor)
{
	const struct py_type *type = object->type;
	u64 count, items = object->address + type->basicsize;
	int err = 0;

	if (!type->gc || type->itemsize != WORD || type->dictoffset < 0)
		return 0;
	/* Its items are its shape, and those that it does not use keep whatever was there before.
	 */
	if (strcmp(type->name, "memoryview") == 0)
		return 0;
	count = reader__field(reader, object->address, reader->layout.var_size);
	for (u64 i = 0; !err && i < count && i < MAX_GUESSED_ITEMS; i++)
		err = visitor__visit(visitor, (struct reference){ .target = reader__word(
									  reader, items + i * WORD),
								  .kind = REFERENCE_GUESS });
	return err;
}

static int content_references(struct reader *reader, const struct object *object,
			      const struct visitor *visitor)
{
	switch (object->type->kind) {
	case KIND_TUPLE:
	case KIND_LIST:
		return sequence__references(reader, object, visitor);
	case KIND_DICT:
		return dict__references(reader, object->address, visitor)
			       ?: order__references(reader, object, visitor);
	case KIND_SET:
		return set__references(reader, object, visitor);
	case KIND_DEQUE:
		return deque__references(reader, object, visitor);
	case KIND_TYPE:
		return class_references(reader, object->address, visitor);
	case KIND_FRAME:
		return frame_object__references(reader, object->address, visitor);
	case KIND_GENERATOR:
		return generator__references(reader, object->address, visitor);
	case KIND_PLAIN:
		return guess_items(reader, object, visitor);
	default:
		return 0;
	}
}

static enum reference_kind kind_of(const struct object *object, const struct field *field)
{
	if (!field->name)
		return REFERENCE_GUESS;
	if (object->type->kind == KIND_FUNCTION && strcmp(field->name, "__globals__") == 0)
		return REFERENCE_NAMESPACE;
	return field->slot ? REFERENCE_SLOT : REFERENCE_FIELD;
}

static int field_references(struct reader *reader, const struct object *object,
			    const struct visitor *visitor)
{
	const struct py_type *type = object->type;
	u64 items_end = 0;
	int err = 0;

	/* A struct sequence declares its items as members too. */
	if (type->kind == KIND_TUPLE && type->field_count)
		items_end = reader->layout.tuple_items + object__length(reader, object) * WORD;
	for (u32 i = 0; !err && i < type->field_count; i++) {
		const struct field *field = &type->fields[i];

		if (field->offset >= items_end)
			err = visitor__visit(
				visitor, (struct reference){
						 .target = reader__word(
							 reader, object->address + field->offset),
						 .kind = kind_of(object, field),
						 .field = field->name,
					 });
	}
	return err;
}

int object__references(struct reader *reader, const struct object *object,
		       const struct visitor *visitor)
{
	int err = content_references(reader, object, visitor);

	if (!err)
		err = field_references(reader, object, visitor);
	if (!err)
		err = attributes__references(reader, object, visitor);
	if (!err && object->type->heap)
		err = visitor__field(visitor, object->type->address, "__class__");
	return err;
}
