// SPDX-License-Identifier: BSD-2-Clause
#include "python/dict.h"

#include <errno.h>

#define MAX_LOG2_SLOTS 40

struct keys {
	u64 entries;
	u64 count;	 /* of entries, deleted ones included */
	u64 room;	 /* for more */
	u64 entry_words; /* key and value, after a hash unless all keys are strings */
	u64 capacity;
	u64 size;
};

static int keys__read(struct reader *reader, u64 address, struct keys *keys)
{
	const struct py_layout *layout = &reader->layout;
	u64 faults = reader->memory.faults, slots, index_size;

	keys->entry_words = 3;
	if (layout->keys_size != ABSENT) {
		slots = reader__field(reader, address, layout->keys_size);
	} else {
		slots = 1ULL << memory__byte(&reader->memory, address + layout->keys_log2_size) %
					64;
		if (memory__byte(&reader->memory, address + layout->keys_kind) !=
		    reader->shapes.keys_kind_general)
			keys->entry_words = 2;
	}
	index_size = slots <= 0xff ? 1 : slots <= 0xffff ? 2 : slots <= 0xffffffff ? 4 : 8;
	keys->entries = address + layout->keys_indices + slots * index_size;
	keys->count = reader__field(reader, address, layout->keys_entry_count);
	keys->room = reader__field(reader, address, reader->shapes.keys_usable);
	keys->capacity = slots * 2 / 3;
	keys->size = keys->entries - address + keys->capacity * keys->entry_words * WORD;
	if (reader->memory.faults != faults || slots > 1ULL << MAX_LOG2_SLOTS ||
	    keys->count > keys->capacity || keys->room > keys->capacity)
		return -EAGAIN;
	return 0;
}

static bool values_are_embedded(struct reader *reader, u64 values)
{
	s32 offset = reader->shapes.values_embedded;

	return values && offset != ABSENT && memory__byte(&reader->memory, values + offset);
}

/* A split dict's keys belong to a class, and embedded values to an instance. */
static int visit_entry(struct reader *reader, const struct keys *keys, const u64 *entry, u64 values,
		       u64 index, const struct visitor *visitor)
{
	struct reference key = {
		.target = entry[keys->entry_words - 2],
		.kind = REFERENCE_KEY,
		.borrowed = values,
		.hash = keys->entry_words == 3 ? entry[0] : 0,
	};
	struct reference value = {
		.target = entry[keys->entry_words - 1],
		.kind = REFERENCE_VALUE,
		.name = key.target,
	};
	int err;

	if (values) {
		value.target =
			reader__word(reader, values + reader->shapes.values_items + index * WORD);
		value.borrowed = values_are_embedded(reader, values);
	}
	if (!key.target || !value.target)
		return 0;
	err = visitor->visit(visitor->ctx, &key);
	return err ? err : visitor->visit(visitor->ctx, &value);
}

int dict__references(struct reader *reader, u64 dict, const struct visitor *visitor)
{
	u64 pointer = dict + reader->layout.dict_keys, address = reader__word(reader, pointer);
	u64 values = reader__field(reader, dict, reader->shapes.dict_values);
	u64 words[WORDS_AT_ONCE], count, index = 0;
	struct keys keys;
	int err = keys__read(reader, address, &keys);

	count = keys.count * keys.entry_words;
	for (u64 done = 0, part; !err && done < count; done += part) {
		part = reader__words(reader, keys.entries + done * WORD, count - done, words);
		if (!part)
			return -EAGAIN;
		for (u64 i = 0; !err && i < part; i += keys.entry_words)
			err = visit_entry(reader, &keys, &words[i], values, index++, visitor);
	}
	return err ? err : reader__check_unmoved(reader, pointer, address, count);
}

int dict__buffer_size(struct reader *reader, u64 dict, u64 *size)
{
	u64 address = reader__field(reader, dict, reader->layout.dict_keys);
	u64 values = reader__field(reader, dict, reader->shapes.dict_values);
	struct keys keys;
	int err = keys__read(reader, address, &keys);

	*size = 0;
	if (err)
		return err;
	if (values && !values_are_embedded(reader, values))
		*size += (reader->layout.minor >= 11 ? keys.count + keys.room : keys.capacity) *
			 WORD;
	if (reader__field(reader, address, reader->shapes.keys_refcount) == 1)
		*size += keys.size;
	return 0;
}

/* No header declares these structs, which have been the same since 3.5. */
#define ORDER_TABLE_SIZE (3 * WORD)
#define ORDER_NODE_NEXT (2 * WORD)
#define ORDER_NODE_SIZE (4 * WORD)

int order__references(struct reader *reader, const struct object *dict,
		      const struct visitor *visitor)
{
	u64 node = dict->type->order ? reader__word(reader, dict->address + dict->type->order) : 0;
	struct loop_guard guard = { 0 };
	int err = 0;

	for (s64 left = node ? object__length(reader, dict) : 0; !err && node && left > 0; left--) {
		if (loop_guard__trips(&guard, node))
			return -EAGAIN;
		/* A node that was freed meanwhile holds anything, so this is only a guess. */
		err = visitor__visit(visitor,
				     (struct reference){ .target = reader__word(reader, node),
							 .kind = REFERENCE_GUESS });
		node = reader__word(reader, node + ORDER_NODE_NEXT);
	}
	return err;
}

u64 order__size(struct reader *reader, const struct object *dict)
{
	if (!dict->type->order)
		return 0;
	return reader__word(reader, dict->address + dict->type->order + ORDER_TABLE_SIZE) * WORD +
	       object__length(reader, dict) * ORDER_NODE_SIZE;
}

u64 class__keys_size(struct reader *reader, u64 type)
{
	u64 address = reader__field(reader, type, reader->shapes.class_keys);
	struct keys keys;

	return !address || keys__read(reader, address, &keys) ? 0 : keys.size;
}

struct key_lookup {
	struct reader *reader;
	const char *key;
	u64 value;
};

static int match_key(void *ctx, const struct reference *reference)
{
	struct key_lookup *lookup = ctx;
	char name[2 * MAX_NAME];

	if (reference->kind != REFERENCE_VALUE ||
	    str__read(lookup->reader, reference->name, name, sizeof(name)) ||
	    strcmp(name, lookup->key) != 0)
		return 0;
	lookup->value = reference->target;
	return 1;
}

u64 dict__lookup(struct reader *reader, u64 dict, const char *key)
{
	struct key_lookup lookup = { reader, key, 0 };
	struct object object;

	if (object__read_as(reader, dict, KIND_DICT, &object))
		dict__references(reader, dict, &(struct visitor){ match_key, &lookup });
	return lookup.value;
}

const struct shared_keys *type__shared_keys(struct reader *reader, struct py_type *type)
{
	struct shared_keys *shared = &type->keys;
	struct keys keys;
	u64 address;

	if (shared->epoch == reader->memory.epoch)
		return shared;
	*shared = (struct shared_keys){ .epoch = reader->memory.epoch };
	address = type->heap ? reader__field(reader, type->address, reader->shapes.class_keys) : 0;
	if (!address || keys__read(reader, address, &keys))
		return shared;
	shared->count = keys.count < MAX_SHARED_KEYS ? keys.count : MAX_SHARED_KEYS;
	shared->capacity = keys.count + keys.room;
	for (u64 i = 0; i < shared->count; i++)
		shared->names[i] = reader__word(
			reader, keys.entries + ((i + 1) * keys.entry_words - 2) * WORD);
	return shared;
}
