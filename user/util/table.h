/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A hash table of fixed-size items that each begin with their key, which must have no padding.
 * Items lie in one array, in order of insertion until one is removed, so an index serves as an id.
 * Adding or removing an item invalidates pointers to the others.
 */
#pragma once

#include <stddef.h>

#include "types.h"

struct table {
	u32 item_size;
	u32 key_size;
	u32 count;
	u32 capacity;
	void *items;
	struct table_slot *slots;
};

#define TABLE_OF(type, key_member) \
	((struct table){ .item_size = sizeof(type), .key_size = sizeof(((type *)0)->key_member) })

#define table__for_each(table, item)                                                               \
	for ((item) = (table)->items; (item) && (void *)(item) < table__at(table, (table)->count); \
	     (item)++)

static inline void *table__at(const struct table *table, u32 index)
{
	return (char *)table->items + (size_t)index * table->item_size;
}

static inline u32 table__index(const struct table *table, const void *item)
{
	return ((const char *)item - (const char *)table->items) / table->item_size;
}

void *table__find(const struct table *table, const void *key);

/* Finds the item, or adds one that is zero but for its key. NULL when memory runs out. */
void *table__get(struct table *table, const void *key);

/* The last item takes the place of the removed one. */
void table__remove(struct table *table, void *item);

/* Frees all memory and leaves the table empty and usable. */
void table__clear(struct table *table);
