// SPDX-License-Identifier: BSD-2-Clause
#include "heap/inspect.h"
#include "util/escape.h"

static bool has_room(const struct inspection *inspection)
{
	return inspection->referrer_count < ARRAY_SIZE(inspection->referrers);
}

static void add_referrer(struct inspection *inspection, const struct path *path, const char *type,
			 u64 address, u64 references)
{
	struct inspected_referrer *referrer = &inspection->referrers[inspection->referrer_count++];

	escape_invalid(referrer->path, sizeof(referrer->path), path->text);
	escape_invalid(referrer->type, sizeof(referrer->type), type);
	referrer->address = address;
	referrer->references = references;
}

static void consider_node(struct inspection *inspection, const struct heap *heap, u32 holder,
			  u32 target)
{
	const struct graph *graph = &heap->graph;
	const struct edge *end = graph__edges(graph, holder + 1);
	u64 references = 0;
	struct path path;

	for (const struct edge *edge = graph__edges(graph, holder); edge < end; edge++)
		references += edge->target == target && edge->label != LABEL_NOTHING;
	if (!references)
		return;
	if (has_room(inspection)) {
		if (path__through(&heap->routes, holder, target, &path))
			return;
		add_referrer(inspection, &path, graph__type(graph, holder)->name,
			     graph__node(graph, holder)->address, references);
	}
	inspection->referrer_total++;
}

static void consider_frames(struct inspection *inspection, const struct heap *heap, u32 target)
{
	const struct frame_edge *edges = heap->graph.frame_edges.items;
	struct path path;

	for (u32 i = 0; i < heap->graph.frame_edges.count; i++) {
		if (edges[i].target != target)
			continue;
		if (has_room(inspection)) {
			if (path__of_frame_edge(&heap->routes, &edges[i], &path))
				continue;
			add_referrer(inspection, &path, "frame", 0, 1);
		}
		inspection->referrer_total++;
	}
}

/* Such a frame is an object of the heap too, but it has been listed among the running ones. */
static bool is_running_frame(const struct heap *heap, u32 index)
{
	const struct frame_edge *edges = heap->graph.frame_edges.items;
	enum kind kind = graph__type(&heap->graph, index)->kind;

	for (u32 i = 0; kind == KIND_FRAME && i < heap->graph.frame_edges.count; i++)
		if (edges[i].target == index && edges[i].reference.kind == REFERENCE_FIELD)
			return true;
	return false;
}

int inspection__find_referrers(struct inspection *inspection, const struct heap *heap)
{
	const struct graph *graph = &heap->graph;
	u32 target = graph__find(graph, inspection->address), nearest;
	const struct node *node;

	inspection->unexplained = -1;
	if (target == NO_NODE)
		return -ENOENT;
	node = graph__node(graph, target);
	if (!(node->flags & (NODE_GONE | NODE_UNCOUNTED | NODE_STATIC)))
		inspection->unexplained = node->unexplained > 0 ? node->unexplained : 0;
	nearest = node->flags & NODE_REACHED ? node->parent : NO_NODE;
	if (nearest < MAX_NODES && !is_running_frame(heap, nearest))
		consider_node(inspection, heap, nearest, target);
	consider_frames(inspection, heap, target);
	for (u32 i = 0; i < graph->nodes.count; i++)
		if (i != nearest && !is_running_frame(heap, i))
			consider_node(inspection, heap, i, target);
	return 0;
}
