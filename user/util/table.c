/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/table.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_CAPACITY 16
#define MAX_CAPACITY (1U << 30)

/* Open addressing with linear probing, at most half full. */
struct table_slot {
	u32 hash;
	u32 position; /* the item's index plus one; 0 is an empty slot */
};

static u32 slot_mask(const struct table *table)
{
	return table->capacity * 2 - 1;
}

static u32 hash_of(const struct table *table, const void *key)
{
	return XXH3_64bits(key, table->key_size);
}

/* The slot that holds @key, or the empty one where it belongs. */
static struct table_slot *probe(const struct table *table, const void *key, u32 hash)
{
	for (u32 at = hash;; at++) {
		struct table_slot *slot = &table->slots[at & slot_mask(table)];

		if (!slot->position ||
		    (slot->hash == hash &&
		     !memcmp(table__at(table, slot->position - 1), key, table->key_size)))
			return slot;
	}
}

static bool grow(struct table *table)
{
	u32 capacity = table->capacity ? table->capacity * 2 : FIRST_CAPACITY;
	struct table_slot *slots;
	void *items;

	if (capacity > MAX_CAPACITY)
		return false;
	items = reallocarray(table->items, capacity, table->item_size);
	if (!items)
		return false;
	table->items = items;
	slots = calloc((size_t)capacity * 2, sizeof(*slots));
	if (!slots)
		return false;
	for (u32 old = 0; old < table->capacity * 2; old++) {
		u32 at = table->slots[old].hash;

		if (!table->slots[old].position)
			continue;
		while (slots[at & (capacity * 2 - 1)].position)
			at++;
		slots[at & (capacity * 2 - 1)] = table->slots[old];
	}
	free(table->slots);
	table->slots = slots;
	table->capacity = capacity;
	return true;
}

void *table__find(const struct table *table, const void *key)
{
	const struct table_slot *slot;

	if (!table->count)
		return NULL;
	slot = probe(table, key, hash_of(table, key));
	return slot->position ? table__at(table, slot->position - 1) : NULL;
}

void *table__get(struct table *table, const void *key)
{
	u32 hash = hash_of(table, key);
	struct table_slot *slot = table->capacity ? probe(table, key, hash) : NULL;
	void *item;

	if (slot && slot->position)
		return table__at(table, slot->position - 1);
	if (!slot || table->count == table->capacity) {
		if (!grow(table))
			return NULL;
		slot = probe(table, key, hash);
	}
	item = table__at(table, table->count++);
	memset(item, 0, table->item_size);
	memcpy(item, key, table->key_size);
	*slot = (struct table_slot){ hash, table->count };
	return item;
}

/* Shifts later slots back over the hole, so that no search needs a tombstone. */
static void vacate(struct table *table, u32 hole)
{
	u32 mask = slot_mask(table);

	for (u32 at = (hole + 1) & mask; table->slots[at].position; at = (at + 1) & mask) {
		if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole].position = 0;
}

void table__remove(struct table *table, void *item)
{
	void *last = table__at(table, table->count - 1);

	vacate(table, probe(table, item, hash_of(table, item)) - table->slots);
	if (item != last) {
		probe(table, last, hash_of(table, last))->position = table__index(table, item) + 1;
		memcpy(item, last, table->item_size);
	}
	table->count--;
}

void table__clear(struct table *table)
{
	free(table->items);
	free(table->slots);
	*table = (struct table){ .item_size = table->item_size, .key_size = table->key_size };
}
