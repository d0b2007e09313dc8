// SPDX-License-Identifier: BSD-2-Clause
#include "heap/graph.h"

#include <stdlib.h>

#include "python/frame.h"

#define GRAIN 16 /* the scan finds objects at multiples of it */
#define ATTEMPTS 3
#define REPORT_EVERY 4096
#define MAX_TYPES (1U << 24)

/* The nodes of one page are consecutive, so a bit for each is enough to find it. */
struct page {
	u64 number;
	u64 starts[MEMORY_PAGE / GRAIN / 64];
	u32 first;
};

struct stray {
	u64 address;
	u32 node;
};

struct builder {
	struct graph *graph;
	struct page *page;
	bool stale;	       /* a reference led to no object */
	struct array borrowed; /* the current node's edges that own no count */
};

void *array__grow(struct array *array, size_t item_size)
{
	u64 capacity = array->capacity + array->capacity / 2ULL + 64;
	void *items;

	if (capacity >= UINT32_MAX)
		capacity = UINT32_MAX - 1;
	if (capacity == array->count)
		return NULL;
	items = reallocarray(array->items, capacity, item_size);
	if (!items)
		return NULL;
	array->items = items;
	array->capacity = capacity;
	return (char *)items + array->count++ * item_size;
}

u32 graph__find(const struct graph *graph, u64 address)
{
	u64 number = address / MEMORY_PAGE, grain = address % MEMORY_PAGE / GRAIN;
	const struct page *page = address % GRAIN ? NULL : table__find(&graph->pages, &number);
	const struct stray *stray;

	if (page && page->starts[grain / 64] >> grain % 64 & 1) {
		u32 index = page->first + __builtin_popcountll(page->starts[grain / 64] &
							       ((1ULL << grain % 64) - 1));

		for (u64 i = 0; i < grain / 64; i++)
			index += __builtin_popcountll(page->starts[i]);
		return index;
	}
	stray = table__find(&graph->strays, &address);
	return stray ? stray->node : NO_NODE;
}

static int add_node(struct graph *graph, u64 address, const struct py_type *type, u32 flags)
{
	struct node *node;

	if (graph->nodes.count == MAX_NODES || type->index >= MAX_TYPES)
		return -E2BIG;
	node = array__push(&graph->nodes, sizeof(*node));
	if (!node)
		return -ENOMEM;
	*node = (struct node){ .address = address, .type = type->index, .flags = flags };
	return 0;
}

static int add_scanned(void *ctx, u64 address, const struct py_type *type)
{
	struct builder *builder = ctx;
	struct graph *graph = builder->graph;
	u64 number = address / MEMORY_PAGE, grain = address % MEMORY_PAGE / GRAIN;

	if (!builder->page || builder->page->number != number) {
		builder->page = table__get(&graph->pages, &number);
		if (!builder->page)
			return -ENOMEM;
		builder->page->first = graph->nodes.count;
	}
	builder->page->starts[grain / 64] |= 1ULL << grain % 64;
	return add_node(graph, address, type, 0);
}

/* Static and immortal objects, those of unknown allocators, and those born since the scan. */
static int add_stray(struct builder *builder, u64 address, u32 *index)
{
	struct graph *graph = builder->graph;
	struct object object;
	struct stray *stray;

	if (object__read(graph->reader, address, &object)) {
		builder->stale = true;
		return 0;
	}
	stray = table__get(&graph->strays, &address);
	if (!stray)
		return -ENOMEM;
	*index = stray->node = graph->nodes.count;
	return add_node(graph, address, object.type,
			object__is_static(graph->reader, &object) ? NODE_STATIC : 0);
}

static int find_target(struct builder *builder, const struct reference *reference, u32 *index)
{
	*index = graph__find(builder->graph, reference->target);
	if (*index == NO_NODE && reference->kind != REFERENCE_GUESS) {
		int err = add_stray(builder, reference->target, index);

		if (err)
			return err;
	}
	if (*index != NO_NODE && reference->kind == REFERENCE_NAMESPACE)
		graph__node(builder->graph, *index)->flags |= NODE_NAMESPACE;
	return 0;
}

u32 reference__label(const struct reference *reference)
{
	u64 name = reference->field ? (u64)reference->field : reference->name;

	switch (reference->kind) {
	case REFERENCE_ITEM:
		return LABEL_ITEM;
	case REFERENCE_KEY:
		return LABEL_KEY;
	case REFERENCE_GUESS:
		return LABEL_GUESS;
	default:
		if (reference->kind == REFERENCE_NAMESPACE && !reference->field)
			return LABEL_OWN_NAMESPACE;
		return (name + reference->code * 31) * 0x9e3779b97f4a7c15ULL >> 32 | 1U << 31;
	}
}

static int add_edge(void *ctx, const struct reference *reference)
{
	struct builder *builder = ctx;
	struct graph *graph = builder->graph;
	struct edge *edge;
	u32 target;
	int err = find_target(builder, reference, &target);

	if (err || target == NO_NODE)
		return err;
	edge = array__push(&graph->edges, sizeof(*edge));
	if (!edge)
		return -ENOMEM;
	__builtin_prefetch(graph__node(graph, target));
	*edge = (struct edge){ target, reference__label(reference) };
	if (reference->borrowed) {
		u32 *borrowed = array__push(&builder->borrowed, sizeof(*borrowed));

		if (!borrowed)
			return -ENOMEM;
		*borrowed = target;
	}
	return 0;
}

static int add_frame_edge(void *ctx, const struct reference *reference)
{
	struct builder *builder = ctx;
	struct frame_edge *edge;
	u32 target;
	int err = find_target(builder, reference, &target);

	if (err || target == NO_NODE)
		return err;
	edge = array__push(&builder->graph->frame_edges, sizeof(*edge));
	if (!edge)
		return -ENOMEM;
	*edge = (struct frame_edge){ *reference, target };
	graph__node(builder->graph, target)->unexplained -= !reference->borrowed;
	return 0;
}

bool graph__reread(const struct graph *graph, u32 index, struct object *object)
{
	const struct node *node = graph__node(graph, index);

	return !object__read(graph->reader, node->address, object) &&
	       object->type->index == node->type;
}

static int count_node(struct graph *graph, struct node *node, const struct object *object,
		      const struct object_size *size)
{
	u64 bytes = object_size__total(size) + size->attributes;
	struct reader *reader = graph->reader;
	struct type_totals *totals;

	if (object->type->kind == KIND_BYTEARRAY && reader->shapes.bytearray_bytes != ABSENT)
		bytes -= size->buffer;
	/* Without a GIL, each thread also keeps counts of classes on the side. */
	if (object__is_uncounted(reader, object) || object->type->kind == KIND_TYPE)
		node->flags |= NODE_UNCOUNTED;
	else
		node->unexplained +=
			(s32)(header__refcount(&reader->layout, &object->header) % INT32_MAX);
	/* The scan cannot tell a library's zeroed data from the heap. */
	if (object->type->kind == KIND_TYPE && object__is_static(reader, object))
		node->flags |= NODE_STATIC;
	if (node->flags & NODE_STATIC)
		return 0;
	node->size = bytes < LARGE_SIZE ? bytes : LARGE_SIZE + bytes / SIZE_UNIT % LARGE_SIZE;
	while (graph->totals.count <= node->type) {
		totals = array__push(&graph->totals, sizeof(*totals));
		if (!totals)
			return -ENOMEM;
		*totals = (struct type_totals){ 0 };
	}
	totals = (struct type_totals *)graph->totals.items + node->type;
	totals->count++;
	totals->tracked += object__is_tracked(reader, object);
	totals->bytes += bytes;
	return 0;
}

static void explain_targets(struct builder *builder, u32 first_edge)
{
	struct graph *graph = builder->graph;
	const struct edge *edges = graph->edges.items;
	const u32 *borrowed = builder->borrowed.items;

	for (u32 i = first_edge; i < graph->edges.count; i++)
		if (edges[i].label != LABEL_GUESS)
			graph__node(graph, edges[i].target)->unexplained--;
	for (u32 i = 0; i < builder->borrowed.count; i++)
		graph__node(graph, borrowed[i])->unexplained++;
}

static int read_node(struct builder *builder, u32 index)
{
	struct graph *graph = builder->graph;
	u32 first_edge = graph__node(graph, index)->first_edge;
	struct object_size size;
	struct object object;
	int err;

	graph->edges.count = first_edge;
	builder->borrowed.count = 0;
	builder->stale = false;
	if (!graph__reread(graph, index, &object))
		return -ESTALE;
	err = object__size(graph->reader, &object, &size)
		      ?: object__references(graph->reader, &object,
					    &(struct visitor){ add_edge, builder });
	if (err)
		return err;
	graph->torn += builder->stale;
	explain_targets(builder, first_edge);
	return count_node(graph, graph__node(graph, index), &object, &size);
}

/* Whatever was read of a node that changed is dropped, so that no path leads through it. */
static int add_edges_of(struct builder *builder, u32 index)
{
	struct graph *graph = builder->graph;
	u32 first_edge = graph->edges.count;
	int err;

	graph__node(graph, index)->first_edge = first_edge;
	err = read_node(builder, index);
	for (int attempt = 1; err == -EAGAIN && attempt < ATTEMPTS; attempt++) {
		memory__forget(&graph->reader->memory);
		err = read_node(builder, index);
	}
	if (err != -EAGAIN && err != -ESTALE)
		return err;
	graph->edges.count = first_edge;
	graph__node(graph, index)->flags |= NODE_GONE;
	graph->torn++;
	return 0;
}

/* A word that may be a pointer counts only if the refcount of what it points to needs one more. */
static void settle_guesses(struct graph *graph)
{
	struct edge *edges = graph->edges.items;

	for (u32 i = 0; i < graph->edges.count; i++) {
		struct node *target;

		if (edges[i].label != LABEL_GUESS)
			continue;
		target = graph__node(graph, edges[i].target);
		if (node__is_held_from_c(target))
			target->unexplained--;
		else
			edges[i].label = LABEL_NOTHING;
	}
}

static int add_frame_edges(struct builder *builder)
{
	struct graph *graph = builder->graph;
	int err = threads__references(graph->reader, &(struct visitor){ add_frame_edge, builder });

	graph->torn += err == -EAGAIN;
	return err == -EAGAIN ? 0 : err;
}

int graph__build(struct graph *graph, struct reader *reader, const struct heap_progress *progress)
{
	struct builder builder = { .graph = graph };
	int err = 0;

	*graph = (struct graph){
		.reader = reader,
		.pages = TABLE_OF(struct page, number),
		.strays = TABLE_OF(struct stray, address),
	};
	if (reader->process)
		err = scan__process(&(struct scan){ reader, progress, add_scanned, &builder });
	memory__forget(&reader->memory);
	err = err ?: add_frame_edges(&builder);
	for (u32 i = 0; !err && i < graph->nodes.count; i++) {
		err = add_edges_of(&builder, i);
		if (!err && i % REPORT_EVERY == 0)
			err = progress__report(progress, PHASE_REFERENCES, i, graph->nodes.count);
	}
	free(builder.borrowed.items);
	if (err)
		return err;
	settle_guesses(graph);
	memory__forget(&reader->memory);
	return reader__word(reader, reader->type_type + reader->layout.object_type) ? 0 : -ESRCH;
}

void graph__clear(struct graph *graph)
{
	free(graph->nodes.items);
	free(graph->edges.items);
	free(graph->totals.items);
	free(graph->frame_edges.items);
	table__clear(&graph->pages);
	table__clear(&graph->strays);
	*graph = (struct graph){ 0 };
}
