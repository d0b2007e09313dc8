// SPDX-License-Identifier: BSD-2-Clause
/* The items of tuples, lists, sets and deques. */
#include <errno.h>

#include "python/references.h"

#define SET_ENTRY_WORDS 2
#define DELETED_HASH (~0ULL)

static int visit_items(struct reader *reader, u64 address, u64 count, const struct visitor *visitor)
{
	u64 words[WORDS_AT_ONCE];
	int err = 0;

	for (u64 done = 0, part; !err && done < count; done += part) {
		part = reader__words(reader, address + done * WORD, count - done, words);
		if (!part)
			return -EAGAIN;
		for (u64 i = 0; !err && i < part; i++)
			err = visitor__visit(visitor, (struct reference){ .target = words[i] });
	}
	return err;
}

int sequence__references(struct reader *reader, const struct object *object,
			 const struct visitor *visitor)
{
	u64 pointer = object->address + reader->shapes.list_items, items;
	s64 length = object__length(reader, object);
	int err;

	if (length < 0)
		return -EAGAIN;
	if (object->type->kind == KIND_TUPLE)
		return visit_items(reader, object->address + reader->layout.tuple_items, length,
				   visitor);
	items = reader__word(reader, pointer);
	if (length > 0 &&
	    length > (s64)reader__field(reader, object->address, reader->shapes.list_allocated))
		return -EAGAIN;
	err = visit_items(reader, items, length, visitor);
	return err ? err : reader__check_unmoved(reader, pointer, items, length);
}

int set__references(struct reader *reader, const struct object *object,
		    const struct visitor *visitor)
{
	u64 slots = reader__field(reader, object->address, reader->shapes.set_mask) + 1;
	u64 pointer = object->address + reader->shapes.set_table;
	u64 table = reader__word(reader, pointer), count = slots * SET_ENTRY_WORDS;
	u64 words[WORDS_AT_ONCE];
	int err = 0;

	if (slots > MAX_LENGTH || __builtin_popcountll(slots) != 1)
		return -EAGAIN;
	for (u64 done = 0, part; !err && done < count; done += part) {
		part = reader__words(reader, table + done * WORD, count - done, words);
		if (!part)
			return -EAGAIN;
		for (u64 i = 0; !err && i + 1 < part; i += SET_ENTRY_WORDS)
			if (words[i + 1] != DELETED_HASH)
				err = visitor__visit(visitor,
						     (struct reference){ .target = words[i],
									 .kind = REFERENCE_KEY,
									 .hash = words[i + 1] });
	}
	return err ? err : reader__check_unmoved(reader, pointer, table, count);
}

int deque__references(struct reader *reader, const struct object *object,
		      const struct visitor *visitor)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 block = reader__field(reader, object->address, shapes->deque_left_block);
	u64 index = reader__field(reader, object->address, shapes->deque_left_index);
	s64 left = object__length(reader, object);
	struct loop_guard guard = { 0 };
	int err = 0;

	if (left < 0 || index >= (u64)shapes->deque_block_length)
		return -EAGAIN;
	for (; !err && left > 0; index = 0) {
		s64 count = shapes->deque_block_length - (s64)index;

		if (loop_guard__trips(&guard, block))
			return -EAGAIN;
		err = visit_items(reader, block + shapes->deque_block_items + index * WORD,
				  count < left ? count : left, visitor);
		left -= count;
		block = reader__field(reader, block, shapes->deque_block_next);
	}
	return err;
}
