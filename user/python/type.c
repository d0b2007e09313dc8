// SPDX-License-Identifier: BSD-2-Clause
#include "python/type.h"

#include <stdlib.h>

#include "alive.h"
#include "util/escape.h"

#define MAX_ANCESTRY 512 /* bases and metatypes not met before */
#define MAX_BASICSIZE (1 << 24)

/* A name without a dot counts only in a static type, as any class can be given it. */
static const struct {
	const char *name;
	enum kind kind;
} kinds[] = {
	{ "NoneType", KIND_NONE },
	{ "bool", KIND_BOOL },
	{ "int", KIND_INT },
	{ "float", KIND_FLOAT },
	{ "str", KIND_STR },
	{ "bytes", KIND_BYTES },
	{ "bytearray", KIND_BYTEARRAY },
	{ "tuple", KIND_TUPLE },
	{ "list", KIND_LIST },
	{ "dict", KIND_DICT },
	{ "frozendict", KIND_DICT },
	{ "set", KIND_SET },
	{ "frozenset", KIND_SET },
	{ "collections.deque", KIND_DEQUE },
	{ "type", KIND_TYPE },
	{ "module", KIND_MODULE },
	{ "function", KIND_FUNCTION },
	{ "builtin_function_or_method", KIND_BUILTIN },
	{ "code", KIND_CODE },
	{ "cell", KIND_CELL },
	{ "frame", KIND_FRAME },
	{ "generator", KIND_GENERATOR },
	{ "coroutine", KIND_GENERATOR },
	{ "async_generator", KIND_GENERATOR },
	{ "traceback", KIND_TRACEBACK },
	{ "BaseException", KIND_EXCEPTION },
	{ "weakref", KIND_WEAKREF },
	{ "weakproxy", KIND_WEAKREF },
	{ "weakcallableproxy", KIND_WEAKREF },
	{ "weakref.ReferenceType", KIND_WEAKREF },
	{ "weakref.ProxyType", KIND_WEAKREF },
	{ "weakref.CallableProxyType", KIND_WEAKREF },
	{ "functools._lru_cache_wrapper", KIND_LRU_CACHE },
	{ "functools._lru_list_elem", KIND_LRU_LINK },
};

static void classify(const struct reader *reader, struct py_type *type)
{
	type->kind = type->base ? type->base->kind : KIND_PLAIN;
	type->known_size = type->base ? type->base->known_size : (u32)reader->shapes.object_header;
	type->order = type->base ? type->base->order : 0;
	if (type->heap && !strchr(type->name, '.'))
		return;
	if (type->kind == KIND_DICT && strcmp(type->name, "collections.OrderedDict") == 0)
		type->order = type->known_size;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(type->name, kinds[i].name) == 0) {
			type->kind = kinds[i].kind;
			type->known_size = type->basicsize;
		}
	}
}

static bool read_members(struct reader *reader, struct py_type *type)
{
	const struct py_layout *layout = &reader->layout;
	const struct py_shapes *shapes = &reader->shapes;
	char name[MAX_TYPE_NAME];

	type->flags = reader__field(reader, type->address, layout->type_flags);
	type->basicsize = reader__field(reader, type->address, layout->type_basicsize);
	type->itemsize = reader__field(reader, type->address, layout->type_itemsize);
	type->dictoffset = (s64)reader__field(reader, type->address, shapes->type_dictoffset);
	type->heap = has_flag(type->flags, shapes->flag_heap_type);
	type->gc = has_flag(type->flags, shapes->flag_gc);
	type->gc_prefix = type->gc ? shapes->gc_header : 0;
	if (has_flag(type->flags, shapes->flag_managed_dict) ||
	    has_flag(type->flags, shapes->flag_managed_weakref))
		type->managed_prefix = shapes->managed_header;
	/* Some static types have instances without ever having been made ready. */
	if (!has_flag(type->flags, shapes->flag_ready) && !reader__is_static(reader, type->address))
		return false;
	if (type->itemsize > MAX_BASICSIZE || type->basicsize < (u64)shapes->object_header ||
	    type->basicsize > MAX_BASICSIZE)
		return false;
	if (memory__string(&reader->memory, reader__field(reader, type->address, layout->type_name),
			   name, sizeof(name)))
		return false;
	escape_invalid(type->name, sizeof(type->name), name);
	return true;
}

static struct py_type *remember(struct reader *reader, const struct py_type *draft)
{
	struct py_type *type = malloc(sizeof(*type));
	struct known_type *known = NULL;

	if (!type)
		return NULL;
	*type = *draft;
	if (!type__find_fields(reader, type))
		known = table__get(&reader->types, &type->address);
	if (!known || known->type) {
		type__free(type);
		return known ? known->type : NULL;
	}
	type->index = table__index(&reader->types, known);
	known->type = type;
	return type;
}

/* The few reads that turn down nearly all that is no type. Returns the metatype. */
static u64 plausible_metatype(struct reader *reader, u64 address)
{
	struct object_header header = { 0 };

	if (address % WORD ||
	    memory__read(&reader->memory, address, &header, header__size(&reader->layout)) ||
	    !header__counts(&reader->layout, &header, address))
		return 0;
	return header__type(&reader->layout, &header);
}

// NOLINTNEXTLINE(misc-no-recursion): @budget bounds it
static struct py_type *load(struct reader *reader, u64 address, int *budget)
{
	const struct known_type *known = table__find(&reader->types, &address);
	u64 meta, base;

	if (known)
		return known->type;
	meta = plausible_metatype(reader, address);
	if (!meta || --*budget < 0 || (meta == address && meta != reader->type_type))
		return NULL;
	if (meta != reader->type_type) {
		const struct py_type *metatype = load(reader, meta, budget);

		if (!metatype || metatype->kind != KIND_TYPE)
			return NULL;
	}

	struct py_type draft = { .address = address };

	if (!read_members(reader, &draft))
		return NULL;
	base = reader__field(reader, address, reader->shapes.type_base);
	draft.base = base ? load(reader, base, budget) : NULL;
	if (base && !draft.base)
		return NULL;
	classify(reader, &draft);
	return remember(reader, &draft);
}

struct py_type *reader__load_type(struct reader *reader, u64 address)
{
	u64 faults = reader->memory.faults;
	int budget = MAX_ANCESTRY;
	struct py_type *type = load(reader, address, &budget);

	/* Asking about what is no type is ordinary, and does not spoil the caller's reads. */
	reader->memory.faults = faults;
	return type;
}

void type__free(struct py_type *type)
{
	if (!type)
		return;
	for (u32 i = 0; i < type->field_count; i++)
		free(type->fields[i].name);
	free(type->fields);
	free(type);
}
