// SPDX-License-Identifier: BSD-2-Clause
#include "heap/id_keys.h"

#define MAPPED_AREA_START (1ULL << 40)
#define MAPPED_AREA_END (1ULL << 47)

struct key_search {
	const struct graph *graph;
	struct array *found;
	u32 limit;
	u64 last_key;
	u64 aligned;
	u64 unaligned;
};

/* An arena that was given back is often mapped again at the same place. */
static bool could_be_in_heap(const struct reader *reader, u64 address)
{
	const struct mapping *mapping = reader__mapping(reader, address);

	return mapping ? mapping_is_heap(mapping)
		       : address >= MAPPED_AREA_START && address < MAPPED_AREA_END;
}

/* A class keeps weak references to its subclasses under their addresses. */
static bool is_subclass_entry(struct reader *reader, u64 id, u64 value)
{
	struct object object;

	return object__read_as(reader, id, KIND_TYPE, &object) &&
	       object__read_as(reader, value, KIND_WEAKREF, &object);
}

static int consider_key(void *ctx, const struct reference *reference)
{
	struct key_search *search = ctx;
	struct reader *reader = search->graph->reader;
	u64 id = reference->hash; /* an int of this size is its own hash */
	struct id_key_found *key;
	struct object object;
	s64 value;

	if (reference->kind == REFERENCE_VALUE && search->last_key &&
	    is_subclass_entry(reader, search->last_key, reference->target))
		search->found->count--;
	search->last_key = 0;
	if (reference->kind != REFERENCE_KEY || !could_be_in_heap(reader, id) ||
	    !object__read_as(reader, reference->target, KIND_INT, &object) ||
	    !int__value(reader, &object, &value) || (u64)value != id)
		return 0;
	if (id % WORD) {
		search->unaligned++;
		return 0;
	}
	search->aligned++;
	if (search->found->count == search->limit)
		return -E2BIG;
	key = array__push(search->found, sizeof(*key));
	if (!key)
		return -ENOMEM;
	*key = (struct id_key_found){ .id = id, .carrier = reference->target };
	key->occupied = !object__read(reader, id, &object);
	key->prefix = key->occupied ? type__prefix(object.type) : 0;
	search->last_key = id;
	return 0;
}

static bool has_int_key(const struct graph *graph, u32 index)
{
	const struct edge *end = graph__edges(graph, index + 1);

	for (const struct edge *edge = graph__edges(graph, index); edge < end; edge++)
		if (edge->label == LABEL_KEY && graph__type(graph, edge->target)->kind == KIND_INT)
			return true;
	return false;
}

int graph__find_id_keys(const struct graph *graph, u32 limit, struct array *found)
{
	for (u32 i = 0; i < graph->nodes.count; i++) {
		struct key_search search = { .graph = graph, .found = found, .limit = limit };
		enum kind kind = graph__type(graph, i)->kind;
		u32 before = found->count;
		struct object object;
		int err;

		if ((kind != KIND_DICT && kind != KIND_SET) || !has_int_key(graph, i) ||
		    !graph__reread(graph, i, &object))
			continue;
		err = object__references(graph->reader, &object,
					 &(struct visitor){ consider_key, &search });
		/* Ordinary numbers may fall among the heap's addresses, but few of them are
		 * aligned. */
		if (err == -EAGAIN || search.unaligned > search.aligned)
			found->count = before;
		else if (err)
			return err;
	}
	return 0;
}
