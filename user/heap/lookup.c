// SPDX-License-Identifier: BSD-2-Clause
#include "heap/lookup.h"

#include <stdlib.h>

struct keeper {
	u32 node;
	u32 holder;
	int rank;
};

struct owner {
	u64 block;
	u32 node;
	bool guessed;
};

struct owner_search {
	struct table *owners;
	u32 node;
};

#define REPORT_EVERY 4096

void lookup__init(struct lookup *lookup)
{
	lookup->survivors = TABLE_OF(struct survivors_query, key);
	lookup->ints = TABLE_OF(struct int_query, key);
}

void lookup__clear(struct lookup *lookup)
{
	struct survivors_query *survivors;
	struct int_query *stale;

	table__for_each(&lookup->survivors, survivors)
		free(survivors->path);
	table__for_each(&lookup->ints, stale)
		free(stale->place);
	table__clear(&lookup->survivors);
	table__clear(&lookup->ints);
}

/* A sampled buffer's address has a tag in its low bits. */
static u64 block_of(u64 address)
{
	return address - address % WORD;
}

/* A view points to a block too, so a guess will do only if nothing better turns up. */
static int claim_block(void *ctx, const struct reference *reference)
{
	const struct owner_search *search = ctx;
	struct owner *owner = table__find(search->owners, &reference->target);
	bool guessed = reference->kind == REFERENCE_GUESS;

	if (owner && (owner->node == NO_NODE || (owner->guessed && !guessed)))
		*owner = (struct owner){ owner->block, search->node, guessed };
	return 0;
}

static int find_owners(const struct graph *graph, const struct table *queries, struct table *owners,
		       const struct heap_progress *progress)
{
	struct owner_search search = { owners, 0 };
	const struct survivors_query *query;
	struct object object;
	int err = 0;

	table__for_each(queries, query) {
		for (u32 i = 0; query->buffers && i < SURVIVOR_SAMPLES; i++) {
			struct owner *owner =
				table__get(owners, &(u64){ block_of(query->samples[i].address) });

			if (!owner)
				return -ENOMEM;
			owner->node = NO_NODE;
		}
	}
	for (; !err && owners->count && search.node < graph->nodes.count; search.node++) {
		if (type__has_blocks(graph__type(graph, search.node)) &&
		    graph__reread(graph, search.node, &object))
			object__blocks(graph->reader, &object,
				       &(struct visitor){ claim_block, &search });
		if (search.node % REPORT_EVERY == 0)
			err = progress__report(progress, PHASE_PATHS, 1, 1);
	}
	return err;
}

static u32 find_survivor(const struct graph *graph, const struct table *owners,
			 const struct survivors_query *query, u64 address)
{
	const struct owner *owner =
		query->buffers ? table__find(owners, &(u64){ block_of(address) }) : NULL;
	u32 node = owner ? owner->node : graph__find(graph, address);
	bool owned = owner && node != NO_NODE;

	/* The block may also be that of a resized object. */
	for (u64 at = 0; owner && node == NO_NODE && at <= (u64)graph->reader->shapes.gc_header;
	     at += WORD)
		node = graph__find(graph, owner->block + at);
	if (node == NO_NODE || !(graph__node(graph, node)->flags & NODE_REACHED) ||
	    (!owned && strcmp(graph__type(graph, node)->name, query->type) != 0))
		return NO_NODE;
	return node;
}

/* Tries the samples in the order of how many of the others share their route. */
static void answer_survivors(const struct heap *heap, const struct table *owners,
			     struct survivors_query *query)
{
	u32 nodes[SURVIVOR_SAMPLES], votes[SURVIVOR_SAMPLES] = { 0 };
	const u32 *route_of = heap->routes.of_node;
	struct path path;

	for (u32 i = 0; i < SURVIVOR_SAMPLES; i++)
		nodes[i] = find_survivor(&heap->graph, owners, query, query->samples[i].address);
	for (u32 i = 0; i < SURVIVOR_SAMPLES; i++)
		for (u32 j = 0; nodes[i] != NO_NODE && j < SURVIVOR_SAMPLES; j++)
			votes[i] += nodes[j] != NO_NODE && route_of[nodes[i]] == route_of[nodes[j]];
	for (u32 wanted = SURVIVOR_SAMPLES; wanted; wanted--) {
		for (u32 i = 0; i < SURVIVOR_SAMPLES; i++) {
			if (votes[i] != wanted || path__of_node(&heap->routes, nodes[i], &path))
				continue;
			query->path = strdup(path.text);
			query->example = query->samples[i];
			query->object = graph__node(&heap->graph, nodes[i])->address;
			return;
		}
	}
}

static u32 find_int(const struct graph *graph, const struct int_query *query)
{
	struct object object;
	s64 value;

	if (!object__read_as(graph->reader, query->address, KIND_INT, &object) ||
	    !int__value(graph->reader, &object, &value) || (u64)value != query->value)
		return NO_NODE;
	return graph__find(graph, query->address);
}

/* A variable may hold a stale int too, but it is as a key or an item that it does harm. */
static int rank_of(const struct graph *graph, u32 holder, const struct edge *edge)
{
	enum kind kind = graph__type(graph, holder)->kind;

	if (edge->label == LABEL_KEY)
		return 2;
	return edge->label == LABEL_ITEM && kind != KIND_PLAIN;
}

static void find_keepers(const struct graph *graph, struct table *keepers)
{
	for (u32 i = 0; keepers->count && i < graph->nodes.count; i++) {
		const struct edge *end = graph__edges(graph, i + 1);

		for (const struct edge *edge = graph__edges(graph, i); edge < end; edge++) {
			int rank = rank_of(graph, i, edge);
			struct keeper *keeper = rank ? table__find(keepers, &edge->target) : NULL;

			if (keeper && rank > keeper->rank)
				*keeper = (struct keeper){ keeper->node, i, rank };
		}
	}
}

static void answer_ints(const struct heap *heap, struct table *queries)
{
	struct table keepers = TABLE_OF(struct keeper, node);
	struct int_query *query;
	char place[MAX_PATH_TEXT];
	struct path path;

	table__for_each(queries, query)
		table__get(&keepers, &(u32){ find_int(&heap->graph, query) });
	find_keepers(&heap->graph, &keepers);
	table__for_each(queries, query) {
		u32 node = find_int(&heap->graph, query);
		const struct keeper *keeper = table__find(&keepers, &node);

		if (node == NO_NODE || !keeper)
			continue;
		if (keeper->rank ? path__through(&heap->routes, keeper->holder, node, &path)
				 : path__of_node(&heap->routes, node, &path))
			continue;
		/* The container may be newer than our look, and then nothing is known. */
		if (path.before_holder || path.root < ROOT_C)
			query->place = strdup(path__place(&path, place, sizeof(place)));
	}
	table__clear(&keepers);
}

int lookup__run(struct lookup *lookup, struct heap *heap, struct reader *reader,
		const struct heap_progress *progress)
{
	struct table owners = TABLE_OF(struct owner, block);
	struct survivors_query *query;
	int err = heap__read(heap, reader, progress);

	if (!err)
		answer_ints(heap, &lookup->ints);
	err = err ?: find_owners(&heap->graph, &lookup->survivors, &owners, progress);
	table__for_each(&lookup->survivors, query) {
		err = err ?: progress__report(progress, PHASE_PATHS, 1, 1);
		if (!err)
			answer_survivors(heap, &owners, query);
	}
	table__clear(&owners);
	heap__clear(heap);
	return err;
}
