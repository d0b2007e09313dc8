/* SPDX-License-Identifier: BSD-2-Clause */
/* Dicts, and the attributes of instances, which share their keys with dicts. */
#pragma once

#include "python/references.h"

/* Each value comes right after its key. */
int dict__references(struct reader *reader, u64 dict, const struct visitor *visitor);

/* The bytes of the tables that it alone owns. */
int dict__buffer_size(struct reader *reader, u64 dict, u64 *size);

/* What an OrderedDict keeps beside its dict: a list of nodes, each with a reference to a key. */
int order__references(struct reader *reader, const struct object *dict,
		      const struct visitor *visitor);
u64 order__size(struct reader *reader, const struct object *dict);

/* The bytes of the keys that a class keeps for its instances. */
u64 class__keys_size(struct reader *reader, u64 type);

/* The value under a str key, or 0; also if @dict is no dict. */
u64 dict__lookup(struct reader *reader, u64 dict, const char *key);

/* The names of the values that a class's instances keep without a dict. */
const struct shared_keys *type__shared_keys(struct reader *reader, struct py_type *type);

/* Where an instance keeps its attributes. It can have both, and then they show the same values. */
struct attributes {
	bool possible; /* its type allows a __dict__ */
	u64 dict;
	u64 values; /* the array */
	u64 size;   /* of the values, with their bookkeeping, even when they are no longer used */
};

struct attributes object__attributes(struct reader *reader, const struct object *object);
int attributes__references(struct reader *reader, const struct object *object,
			   const struct visitor *visitor);

/* Visits the slots and attributes of an object, from inside its dict if it has one. */
int object__each_attribute(struct reader *reader, const struct object *object,
			   const struct visitor *visitor);

/* The name of a reference, or "". */
char *reference__name(struct reader *reader, const struct reference *reference, char *out,
		      size_t size);
