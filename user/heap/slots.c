// SPDX-License-Identifier: BSD-2-Clause
#include "heap/census.h"
#include "python/dict.h"

#define ALIGNMENT 16

static int count_attribute(void *ctx, const struct reference *reference)
{
	*(u64 *)ctx += reference->kind != REFERENCE_FIELD;
	return 0;
}

static bool is_plain_class(const struct py_type *type)
{
	for (; type->base; type = type->base)
		if (!type->heap || type->opaque || type->itemsize || strchr(type->name, '.'))
			return false;
	return true;
}

s64 object__slots_saving(struct reader *reader, const struct object *object)
{
	struct attributes attributes = object__attributes(reader, object);
	struct object_size size;
	struct object dict;
	u64 count = 0, now;

	if (!attributes.possible || !is_plain_class(object->type) ||
	    object__size(reader, object, &size) ||
	    object__each_attribute(reader, object, &(struct visitor){ count_attribute, &count }))
		return 0;
	if (has_flag(object->type->flags, reader->shapes.flag_inline_values))
		now = round_up(object_size__block(&size) + size.attributes, ALIGNMENT);
	else
		now = round_up(object_size__block(&size), ALIGNMENT) +
		      round_up(size.attributes, ALIGNMENT);
	if (object__read_as(reader, attributes.dict, KIND_DICT, &dict) &&
	    !object__size(reader, &dict, &size))
		now += round_up(object_size__block(&size), ALIGNMENT) +
		       round_up(size.buffer, ALIGNMENT);
	return (s64)(now - round_up(reader->shapes.gc_header + reader->shapes.object_header +
					    count * WORD,
				    ALIGNMENT));
}
