// SPDX-License-Identifier: BSD-2-Clause
#include "heap/inspect.h"

#include <stdio.h>

#include "heap/census.h"
#include "python/dict.h"
#include "python/preview.h"
#include "util/escape.h"

#define MAX_DEFINITIONS 4096

struct examiner {
	struct inspection *inspection;
	struct reader *reader;
	const struct object *object;
	bool values;
};

static struct inspected_member *add_member(struct inspected_members *members, const char *name,
					   const char *type)
{
	struct inspected_member *member = &members->list[members->count];

	members->total++;
	if (members->count == ARRAY_SIZE(members->list))
		return NULL;
	members->count++;
	*member = (struct inspected_member){ .offset = -1 };
	escape_invalid(member->name, sizeof(member->name), name);
	escape_invalid(member->type, sizeof(member->type), type);
	return member;
}

static s64 offset_of_field(const struct py_type *type, const char *name)
{
	for (u32 i = 0; i < type->field_count; i++)
		if (type->fields[i].name == name)
			return type->fields[i].offset;
	return -1;
}

static s64 offset_of_member(struct reader *reader, u64 type, const char *name)
{
	struct definition definition;

	for (u32 i = 0; type__member(reader, type, i, &definition); i++)
		if (strcmp(definition.name, name) == 0)
			return definition.offset;
	return -1;
}

static int add_attribute(void *ctx, const struct reference *reference)
{
	const struct examiner *examiner = ctx;
	struct inspection *inspection = examiner->inspection;
	struct reader *reader = examiner->reader;
	struct inspected_member *member;
	char name[INSPECTED_NAME];
	struct object value;
	bool is_descriptor;

	if (object__read(reader, reference->target, &value) ||
	    (inspection->is_type && reference->field))
		return 0;
	is_descriptor = inspection->is_type &&
			reader__field(reader, value.type->address, reader->shapes.type_descr_get);
	member = add_member(is_descriptor ? &inspection->descriptors : &inspection->attributes,
			    reference__name(reader, reference, name, sizeof(name)),
			    value.type->name);
	if (!member)
		return 0;
	member->address = value.address;
	if (is_descriptor) {
		member->offset = offset_of_member(reader, inspection->address, name);
		return 0;
	}
	if (reference->field)
		member->offset = offset_of_field(examiner->object->type, reference->field);
	object__preview(reader, value.address, examiner->values, member->value);
	return 0;
}

static void add_definitions(const struct examiner *examiner, s32 table_offset, s32 entry_size,
			    const char *kind)
{
	struct inspection *inspection = examiner->inspection;
	struct reader *reader = examiner->reader;
	u64 entry = reader__field(reader, inspection->address, table_offset);
	char name[INSPECTED_NAME];

	for (int i = 0; entry && i < MAX_DEFINITIONS; i++, entry += entry_size) {
		struct inspected_member *member;

		if (memory__string(&reader->memory, reader__word(reader, entry), name,
				   sizeof(name)))
			return;
		member = add_member(&inspection->descriptors, name, kind);
		if (member)
			member->offset = offset_of_member(reader, inspection->address, name);
	}
}

static void describe_type(const struct examiner *examiner, const struct py_type *type)
{
	const struct py_shapes *shapes = &examiner->reader->shapes;
	struct inspection *inspection = examiner->inspection;

	inspection->is_type = true;
	inspection->instance_basicsize = type->basicsize;
	inspection->instance_itemsize = type->itemsize;
	inspection->instances_have_dict =
		type->dictoffset || has_flag(type->flags, shapes->flag_managed_dict);
	/* From 3.12 the dicts of the built-in types are kept by each interpreter instead. */
	if (reader__field(examiner->reader, type->address, shapes->type_dict))
		return;
	add_definitions(examiner, shapes->type_members, shapes->member_size, "member_descriptor");
	add_definitions(examiner, shapes->type_getset, shapes->getset_size, "getset_descriptor");
	add_definitions(examiner, shapes->type_methods, shapes->method_def_size,
			"method_descriptor");
}

static void describe_mro(struct inspection *inspection, struct reader *reader, u64 type)
{
	u64 mro = reader__field(reader, type, reader->shapes.type_mro);
	const struct py_type *base;

	while (inspection->mro_count < MAX_INSPECTED_MRO &&
	       (base = reader__type(reader, tuple__item(reader, mro, inspection->mro_count))))
		escape_invalid(inspection->mro[inspection->mro_count++], INSPECTED_NAME,
			       base->name);
}

/* An int in the cached range can also be made afresh. From 3.11 the cached ones are static. */
static bool is_cached_int(struct reader *reader, const struct object *object)
{
	s64 value;

	if (strcmp(object->type->name, "int") != 0 || object->type->kind != KIND_INT ||
	    object->type->heap || !int__value(reader, object, &value) ||
	    value < -reader->shapes.small_int_negatives || value > reader->layout.small_int_max)
		return false;
	return reader->layout.minor < 11 || reader__is_static(reader, object->address);
}

static u32 sharing_of(struct reader *reader, const struct object *object)
{
	struct str_info text;
	u32 sharing = 0;

	if (is_cached_int(reader, object))
		sharing |= SHARING_SMALL_INT;
	if (object->type->kind == KIND_STR && !str__info(reader, object, &text) && text.interned)
		sharing |= SHARING_INTERNED;
	if (header__immortal(&reader->layout, &object->header))
		sharing |= SHARING_IMMORTAL;
	if (object__is_static(reader, object))
		sharing |= SHARING_STATIC;
	return sharing;
}

static void describe_storage(struct inspection *inspection, struct reader *reader,
			     const struct object *object)
{
	struct attributes attributes = object__attributes(reader, object);
	struct object_size size;
	struct object dict;

	for (u32 i = 0; i < object->type->field_count; i++)
		if (object->type->fields[i].slot && object->type->heap)
			inspection->storage |= STORAGE_SLOTS;
	if (attributes.values)
		inspection->storage |= STORAGE_INLINE_VALUES;
	else if (attributes.possible && !attributes.dict && !inspection->is_type)
		inspection->storage |= STORAGE_NO_DICT_YET;
	inspection->attribute_bytes = attributes.size;
	if (object__read_as(reader, attributes.dict, KIND_DICT, &dict) &&
	    !object__size(reader, &dict, &size)) {
		inspection->storage |= STORAGE_DICT;
		inspection->attribute_bytes += object_size__total(&size);
	}
	inspection->slots_saving = object__slots_saving(reader, object);
}

static int describe_size(struct inspection *inspection, struct reader *reader,
			 const struct object *object)
{
	struct object_size size;
	int err = object__size(reader, object, &size);

	inspection->size = object_size__total(&size);
	inspection->gc_prefix = size.gc_prefix;
	inspection->managed_prefix = size.managed_prefix;
	inspection->header = size.header;
	inspection->fields = size.fields;
	inspection->items = size.items;
	inspection->buffer = size.buffer;
	inspection->basicsize = object->type->basicsize;
	inspection->itemsize = object->type->itemsize;
	return err;
}

int inspection__describe(struct inspection *inspection, struct reader *reader,
			 const struct object *object, bool values)
{
	struct examiner examiner = { inspection, reader, object, values };
	const struct py_type *described =
		object->type->kind == KIND_TYPE ? reader__type(reader, object->address) : NULL;
	char revealed[MAX_PREVIEW];

	inspection->address = object->address;
	memcpy(inspection->type, object->type->name, sizeof(inspection->type));
	object__preview(reader, object->address, values, inspection->value);
	inspection->value_hidden = strcmp(object__preview(reader, object->address, true, revealed),
					  inspection->value) != 0;
	inspection->refcount = header__refcount(&reader->layout, &object->header);
	inspection->sharing = sharing_of(reader, object);
	inspection->deferred =
		object__is_uncounted(reader, object) && !(inspection->sharing & SHARING_IMMORTAL);
	inspection->tracked = object__is_tracked(reader, object);
	inspection->length = object__length(reader, object);
	if (described)
		describe_type(&examiner, described);
	describe_mro(inspection, reader, described ? described->address : object->type->address);
	describe_storage(inspection, reader, object);
	return describe_size(inspection, reader, object)
		       ?: object__each_attribute(reader, object,
						 &(struct visitor){ add_attribute, &examiner });
}
