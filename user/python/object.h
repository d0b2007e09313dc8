/* SPDX-License-Identifier: BSD-2-Clause */
/* One object: its header, size and plain value. All of it is silent. */
#pragma once

#include "alive.h"
#include "python/type.h"

#define MAX_LENGTH (1ULL << 40) /* of anything; more is a torn read */
#define MAX_NAME 256

struct object {
	u64 address;
	struct py_type *type;
	struct object_header header;
};

/* -EFAULT if nothing is mapped there, -ENOENT if it is no object, -ESTALE if it is a freed one. */
int object__read(struct reader *reader, u64 address, struct object *object);

/* False unless a live object of that kind is there. */
bool object__read_as(struct reader *reader, u64 address, enum kind kind, struct object *object);

bool object__is_tracked(struct reader *reader, const struct object *object);

/* Whether it is part of a program, and was never allocated. */
bool object__is_static(struct reader *reader, const struct object *object);

/* Whether its refcount is not the number of references: it is immortal, or counted elsewhere. */
bool object__is_uncounted(const struct reader *reader, const struct object *object);

/* What len() gives, or -1 for what has none that we know. */
s64 object__length(struct reader *reader, const struct object *object);

/* False unless it fits. */
bool int__value(struct reader *reader, const struct object *object, s64 *value);
u64 int__bit_length(struct reader *reader, const struct object *object);
u64 int__digits(struct reader *reader, const struct object *object);

struct str_info {
	u64 length;
	u64 data;
	u32 char_size;
	u32 interned; /* 0 no, 1 mortal, 2 immortal, 3 static */
	bool compact;
	bool ascii;
};

int str__info(struct reader *reader, const struct object *object, struct str_info *info);

/* The str at @address as UTF-8, cut to fit @size. "" and an error if it is no str. */
int str__read(struct reader *reader, u64 address, char *out, size_t size);

/* 0 unless @tuple has such an item. */
u64 tuple__item(struct reader *reader, u64 tuple, u64 index);

/* Without @attributes, the parts add up to what sys.getsizeof() says. */
struct object_size {
	u64 gc_prefix;
	u64 managed_prefix;
	u64 header;
	u64 fields;	/* the rest of the fixed part */
	u64 items;	/* in the same block */
	u64 buffer;	/* in blocks of their own */
	u64 attributes; /* an instance's values, where no dict owns them */
};

int object__size(struct reader *reader, const struct object *object, struct object_size *size);

/* The object's own block of memory, less any inline values. */
static inline u64 object_size__block(const struct object_size *size)
{
	return size->gc_prefix + size->managed_prefix + size->header + size->fields + size->items;
}

static inline u64 object_size__total(const struct object_size *size)
{
	return object_size__block(size) + size->buffer;
}
