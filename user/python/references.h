/* SPDX-License-Identifier: BSD-2-Clause */
/* The references that an object or a frame holds. */
#pragma once

#include <errno.h>

#include "python/object.h"

enum reference_kind {
	REFERENCE_ITEM,	     /* of a sequence */
	REFERENCE_KEY,	     /* of a dict, or a member of a set */
	REFERENCE_VALUE,     /* of a dict, under the key @name */
	REFERENCE_ATTRIBUTE, /* called @name, of an instance that has no dict for it */
	REFERENCE_SLOT,	     /* called @field */
	REFERENCE_FIELD,     /* called @field */
	REFERENCE_NAMESPACE, /* a dict of attributes; @field is NULL for the object's own */
	REFERENCE_LOCAL,     /* called @name in @code; without a name, on the value stack */
	REFERENCE_GUESS,     /* a word of a struct that we do not know: perhaps no reference */
};

struct reference {
	u64 target;
	enum reference_kind kind;
	bool borrowed; /* it is not part of the target's refcount */
	u64 name;
	u64 code;
	u64 hash; /* of a key, or 0 if its dict has only strings */
	const char *field;
};

/* Anything but 0 ends the walk, and is its result. @visit may use the reader. */
struct visitor {
	int (*visit)(void *ctx, const struct reference *reference);
	void *ctx;
};

/* -EAGAIN if the object changed while it was read: what was visited may then be wrong. */
int object__references(struct reader *reader, const struct object *object,
		       const struct visitor *visitor);

/*
 * Visits the blocks that the object has allocated for its contents, as fields, and as guesses the
 * words of its struct that we do not know.
 */
int object__blocks(struct reader *reader, const struct object *object,
		   const struct visitor *visitor);
bool type__has_blocks(const struct py_type *type);

/* The rest serves the files that know one kind of object each. */

static inline int visitor__visit(const struct visitor *visitor, struct reference reference)
{
	return reference.target ? visitor->visit(visitor->ctx, &reference) : 0;
}

static inline int visitor__field(const struct visitor *visitor, u64 target, const char *field)
{
	return visitor__visit(
		visitor,
		(struct reference){ .target = target, .kind = REFERENCE_FIELD, .field = field });
}

#define WORDS_AT_ONCE 3072 /* whole entries of two or three words */

/* Reads the next part of an array of @left words. Returns how many, or 0 if they are unreadable. */
static inline u64 reader__words(struct reader *reader, u64 address, u64 left,
				u64 words[WORDS_AT_ONCE])
{
	u64 count = left < WORDS_AT_ONCE ? left : WORDS_AT_ONCE;

	return memory__read(&reader->memory, address, words, count * WORD) ? 0 : count;
}

int sequence__references(struct reader *reader, const struct object *object,
			 const struct visitor *visitor);
int set__references(struct reader *reader, const struct object *object,
		    const struct visitor *visitor);
int deque__references(struct reader *reader, const struct object *object,
		      const struct visitor *visitor);

/*
 * A long array takes long enough to read that its owner may move it meanwhile. -EAGAIN if the word
 * at @pointer no longer is @array.
 */
static inline int reader__check_unmoved(struct reader *reader, u64 pointer, u64 array, u64 words)
{
	struct memory *memory = &reader->memory;
	u64 now;

	if (words * WORD <= MEMORY_PAGE)
		return 0;
	return memory->source(memory->ctx, pointer, &now, sizeof(now)) || now != array ? -EAGAIN
										       : 0;
}
