// SPDX-License-Identifier: BSD-2-Clause
/* Works out which words of a type's instances hold references. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "python/type.h"
#include "util/escape.h"

#define MAX_FIELDS 2048

#define SHAPE(member) offsetof(struct reader, shapes.member)
#define LAYOUT(member) offsetof(struct reader, layout.member)

/* What built-in types own beyond the members that they declare. */
static const struct {
	enum kind kind;
	u32 offset_at;
	const char *name;
} undeclared[] = {
	{ KIND_FUNCTION, SHAPE(function_code), "__code__" },
	{ KIND_FUNCTION, SHAPE(function_defaults), "__defaults__" },
	{ KIND_FUNCTION, SHAPE(function_kwdefaults), "__kwdefaults__" },
	{ KIND_FUNCTION, SHAPE(function_annotations), "__annotations__" },
	{ KIND_FUNCTION, SHAPE(function_closure), "__closure__" },
	{ KIND_FUNCTION, SHAPE(function_name), "__name__" },
	{ KIND_FUNCTION, SHAPE(function_qualname), "__qualname__" },
	{ KIND_BUILTIN, SHAPE(builtin_self), "__self__" },
	{ KIND_CODE, SHAPE(code_consts), "co_consts" },
	{ KIND_CODE, SHAPE(code_local_names), "co_varnames" },
	{ KIND_CODE, LAYOUT(code_line_table), "co_linetable" },
	{ KIND_BYTEARRAY, SHAPE(bytearray_bytes), "buffer" },
	{ KIND_CELL, LAYOUT(cell_value), "cell_contents" },
	{ KIND_GENERATOR, SHAPE(generator_name), "__name__" },
	{ KIND_GENERATOR, SHAPE(generator_qualname), "__qualname__" },
	{ KIND_GENERATOR, SHAPE(generator_exception), "exception" },
	{ KIND_TRACEBACK, SHAPE(traceback_next), "tb_next" },
	{ KIND_EXCEPTION, SHAPE(exception_args), "args" },
	{ KIND_EXCEPTION, SHAPE(exception_traceback), "__traceback__" },
	{ KIND_EXCEPTION, SHAPE(exception_context), "__context__" },
	{ KIND_EXCEPTION, SHAPE(exception_cause), "__cause__" },
	{ KIND_WEAKREF, SHAPE(weakref_callback), "__callback__" },
	{ KIND_TYPE, SHAPE(type_base), "__base__" },
	{ KIND_TYPE, SHAPE(type_bases), "__bases__" },
	{ KIND_TYPE, SHAPE(type_mro), "__mro__" },
	{ KIND_LRU_CACHE, SHAPE(lru_function), "__wrapped__" },
	{ KIND_LRU_CACHE, SHAPE(lru_cache), "cache" },
	{ KIND_LRU_LINK, SHAPE(lru_link_key), "key" },
	{ KIND_LRU_LINK, SHAPE(lru_link_result), "result" },
};

bool type__member(struct reader *reader, u64 type, u32 index, struct definition *member)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 table = reader__field(reader, type, shapes->type_members);
	u64 entry = table + (u64)index * shapes->member_size;
	char name[sizeof(member->name)];
	s32 kind;

	if (!table || index >= MAX_FIELDS ||
	    memory__string(&reader->memory, reader__word(reader, entry), name, sizeof(name)))
		return false;
	escape_invalid(member->name, sizeof(member->name), name);
	kind = memory__int(&reader->memory, entry + shapes->member_kind);
	member->offset = (s64)reader__field(reader, entry, shapes->member_offset);
	member->slot = kind == shapes->member_kind_slot;
	member->object = member->slot || kind == shapes->member_kind_object;
	return true;
}

static bool is_taken(const struct py_type *type, s64 offset)
{
	for (u32 i = 0; i < type->field_count; i++)
		if (type->fields[i].offset == offset)
			return true;
	return offset == type->dictoffset;
}

static int add(struct py_type *type, s64 offset, const char *name, bool slot)
{
	struct field *fields;

	if (offset <= 0 || offset > UINT16_MAX || type->field_count == MAX_FIELDS ||
	    is_taken(type, offset))
		return 0;
	fields = reallocarray(type->fields, type->field_count + 1, sizeof(*fields));
	if (!fields)
		return -ENOMEM;
	type->fields = fields;
	fields += type->field_count++;
	*fields = (struct field){ offset, slot, name ? strdup(name) : NULL };
	return name && !fields->name ? -ENOMEM : 0;
}

static int add_named(struct reader *reader, struct py_type *type)
{
	const struct py_type *base = type->base;
	struct definition member;
	int err = 0;

	for (u32 i = 0; !err && base && i < base->field_count; i++)
		if (base->fields[i].name)
			err = add(type, base->fields[i].offset, base->fields[i].name,
				  base->fields[i].slot);
	for (u32 i = 0; !err && type__member(reader, type->address, i, &member); i++)
		if (member.object)
			err = add(type, member.offset, member.name, member.slot);
	for (size_t i = 0; !err && i < ARRAY_SIZE(undeclared); i++)
		if (undeclared[i].kind == type->kind)
			err = add(type, *(s32 *)((char *)reader + undeclared[i].offset_at),
				  undeclared[i].name, false);
	return err;
}

/* Of these the named fields are only a part, and nothing in the rest is a borrowed pointer. */
static bool is_partly_known(enum kind kind)
{
	return kind == KIND_FUNCTION || kind == KIND_CODE || kind == KIND_MODULE ||
	       kind == KIND_EXCEPTION;
}

static int add_unnamed(struct reader *reader, struct py_type *type)
{
	u64 weaklist = reader__field(reader, type->address, reader->shapes.type_weaklistoffset);
	u64 start = is_partly_known(type->kind) ? (u32)reader->shapes.object_header
						: round_up(type->known_size, WORD);
	u32 named = type->field_count;
	int err = 0;

	/* The items of a variable object lie where a subclass's fields would. */
	if (type->itemsize && type->kind != KIND_PLAIN && type->kind != KIND_CODE)
		return 0;
	for (u64 at = start; !err && at + WORD <= type->basicsize && at < MAX_FIELDS * WORD;
	     at += WORD)
		if (at != weaklist)
			err = add(type, (s64)at, NULL, false);
	type->opaque = type->field_count > named;
	return err;
}

int type__find_fields(struct reader *reader, struct py_type *type)
{
	int err;

	/* Some versions declare a few of a frame's references, and frame.c finds them all. */
	if (type->kind == KIND_FRAME)
		return 0;
	err = add_named(reader, type);
	return err ? err : add_unnamed(reader, type);
}
