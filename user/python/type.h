/* SPDX-License-Identifier: BSD-2-Clause */
/* What a type object says about its instances. */
#pragma once

#include "event.h"
#include "python/reader.h"

#define MAX_SHARED_KEYS 32 /* CPython shares at most 30 attribute names among instances */
#define MAX_FIELD_NAME 96

/* The built-in type whose struct the instances begin with. */
enum kind {
	KIND_PLAIN, /* object, or a struct that we do not know */
	KIND_NONE,
	KIND_BOOL,
	KIND_INT,
	KIND_FLOAT,
	KIND_STR,
	KIND_BYTES,
	KIND_BYTEARRAY,
	KIND_TUPLE,
	KIND_LIST,
	KIND_DICT,
	KIND_SET,
	KIND_DEQUE,
	KIND_TYPE,
	KIND_MODULE,
	KIND_FUNCTION,
	KIND_BUILTIN,
	KIND_CODE,
	KIND_CELL,
	KIND_FRAME,
	KIND_GENERATOR,
	KIND_TRACEBACK,
	KIND_EXCEPTION,
	KIND_WEAKREF,
	KIND_LRU_CACHE,
	KIND_LRU_LINK,
};

/* A word of an instance that owns a reference, or may. */
struct field {
	u32 offset;
	bool slot;  /* made by __slots__, or like one */
	char *name; /* NULL if nothing says what the word is */
};

struct py_type {
	u64 address;
	u32 index; /* in the reader's table */
	enum kind kind;
	const struct py_type *base;
	u64 flags;
	u64 basicsize;
	u64 itemsize;
	s64 dictoffset;
	u32 gc_prefix; /* bytes before an instance */
	u32 managed_prefix;
	u32 known_size; /* how much of an instance the kind accounts for */
	bool gc;
	bool heap;
	u32 order;   /* where an OrderedDict's own fields begin, or 0 */
	bool opaque; /* some of the fields have no name */
	u32 field_count;
	struct field *fields;
	char name[MAX_TYPE_NAME];

	/* See type__shared_keys(). */
	struct shared_keys {
		u64 epoch;
		u32 count;
		u32 capacity;
		u64 names[MAX_SHARED_KEYS];
	} keys;
};

struct py_type *reader__load_type(struct reader *reader, u64 address);

/* NULL unless a live type object is at @address. It lasts as long as the reader. */
static inline struct py_type *reader__type(struct reader *reader, u64 address)
{
	struct known_type *recent = &reader->recent_types[address / 16 % RECENT_TYPES];

	if (recent->address != address) {
		struct py_type *type = reader__load_type(reader, address);

		*recent = (struct known_type){ address, type };
	}
	return recent->type;
}

static inline struct py_type *reader__type_at(const struct reader *reader, u32 index)
{
	return ((struct known_type *)table__at(&reader->types, index))->type;
}

void type__free(struct py_type *type);

static inline u32 type__prefix(const struct py_type *type)
{
	return type->gc_prefix + type->managed_prefix;
}

/* An entry of one of a type's own tables of C definitions. */
struct definition {
	char name[MAX_FIELD_NAME];
	s64 offset; /* of a member */
	bool object;
	bool slot;
};

/* False past the last member. */
bool type__member(struct reader *reader, u64 type, u32 index, struct definition *member);

/* Finds the fields of a type whose other members are filled in. */
int type__find_fields(struct reader *reader, struct py_type *type);

/* A static type has no GC prefix, and none of the fields that follow PyTypeObject. */
static inline bool type__is_heap_at(struct reader *reader, u64 type)
{
	return has_flag(reader__field(reader, type, reader->layout.type_flags),
			reader->shapes.flag_heap_type);
}
