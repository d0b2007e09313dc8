// SPDX-License-Identifier: BSD-2-Clause
/* Finds an instance's attributes, which each version keeps in its own way. */
#include <stdio.h>

#include "python/dict.h"

#define VALUES_TAG 1 /* on 3.12, in the word that is otherwise the dict */

static u64 dict_at_offset(struct reader *reader, const struct object *object)
{
	const struct py_type *type = object->type;
	u64 end = 0;

	if (type->dictoffset < 0) {
		u64 items = type->kind == KIND_INT ? int__digits(reader, object)
						   : reader__field(reader, object->address,
								   reader->layout.var_size);

		end = round_up(type->basicsize + items * type->itemsize, WORD);
	}
	return reader__word(reader, object->address + end + type->dictoffset);
}

static void find_inline_values(struct reader *reader, const struct object *object,
			       struct attributes *attributes)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 values = object->address + object->type->basicsize;
	u64 capacity = memory__byte(&reader->memory, values + shapes->values_capacity);

	/* The values are followed by a byte each, for the order of insertion. */
	attributes->size = shapes->values_items + capacity * WORD + round_up(capacity, WORD);
	if (memory__byte(&reader->memory, values + shapes->values_valid))
		attributes->values = values + shapes->values_items;
}

struct attributes object__attributes(struct reader *reader, const struct object *object)
{
	const struct py_shapes *shapes = &reader->shapes;
	struct py_type *type = object->type;
	bool managed = has_flag(type->flags, shapes->flag_managed_dict);
	struct attributes found = { .possible = managed || type->dictoffset };

	if (!managed) {
		found.dict = found.possible ? dict_at_offset(reader, object) : 0;
		return found;
	}
	found.dict = reader__word(reader, object->address - shapes->managed_dict_before);
	if (has_flag(type->flags, shapes->flag_inline_values)) {
		find_inline_values(reader, object, &found);
		return found;
	}
	if (shapes->managed_values_before != ABSENT) {
		found.values =
			reader__word(reader, object->address - shapes->managed_values_before);
	} else if (found.dict & VALUES_TAG) {
		found.values = found.dict + VALUES_TAG;
		found.dict = 0;
	}
	/* The byte before the values says how long their prefix is. */
	if (found.values)
		found.size = memory__byte(&reader->memory, found.values - 1) +
			     type__shared_keys(reader, type)->capacity * WORD;
	return found;
}

static int visit_values(struct reader *reader, const struct object *object, u64 values,
			const struct visitor *visitor)
{
	const struct shared_keys *keys = type__shared_keys(reader, object->type);
	int err = 0;

	for (u32 i = 0; !err && i < keys->count; i++)
		err = visitor__visit(visitor,
				     (struct reference){
					     .target = reader__word(reader, values + i * WORD),
					     .kind = REFERENCE_ATTRIBUTE,
					     .name = keys->names[i],
				     });
	return err;
}

int attributes__references(struct reader *reader, const struct object *object,
			   const struct visitor *visitor)
{
	struct attributes attributes = object__attributes(reader, object);
	int err = attributes.values ? visit_values(reader, object, attributes.values, visitor) : 0;

	return err ? err
		   : visitor__visit(visitor, (struct reference){ .target = attributes.dict,
								 .kind = REFERENCE_NAMESPACE });
}

static int pass_values(void *ctx, const struct reference *reference)
{
	return reference->kind == REFERENCE_VALUE ? visitor__visit(ctx, *reference) : 0;
}

int object__each_attribute(struct reader *reader, const struct object *object,
			   const struct visitor *visitor)
{
	struct attributes attributes = object__attributes(reader, object);
	const struct py_type *type = object->type;
	struct object dict;
	int err = 0;

	for (u32 i = 0; !err && i < type->field_count; i++) {
		const struct field *field = &type->fields[i];

		if (field->name)
			err = visitor__visit(
				visitor,
				(struct reference){
					.target = reader__word(reader,
							       object->address + field->offset),
					.kind = field->slot ? REFERENCE_SLOT : REFERENCE_FIELD,
					.field = field->name,
				});
	}
	if (err)
		return err;
	if (attributes.values)
		return visit_values(reader, object, attributes.values, visitor);
	if (!object__read_as(reader, attributes.dict, KIND_DICT, &dict))
		return 0;
	return dict__references(reader, dict.address,
				&(struct visitor){ pass_values, (void *)visitor });
}

char *reference__name(struct reader *reader, const struct reference *reference, char *out,
		      size_t size)
{
	if (reference->field)
		snprintf(out, size, "%s", reference->field);
	else
		str__read(reader, reference->name, out, size);
	return out;
}
