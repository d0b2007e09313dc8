/* SPDX-License-Identifier: BSD-2-Clause */
/* Every live object of a process and the references between them. All of it is silent. */
#pragma once

#include <stdint.h>

#include "heap/scan.h"
#include "python/references.h"

#define NO_NODE UINT32_MAX
#define MAX_NODES (1U << 31)

enum node_flag {
	NODE_GONE = 1 << 0,	 /* it died or kept changing while we looked */
	NODE_STATIC = 1 << 1,	 /* it is part of a file, and not of the heap */
	NODE_UNCOUNTED = 1 << 2, /* its refcount says nothing of who refers to it */
	NODE_NAMESPACE = 1 << 3, /* a dict whose keys are names, and no data */
	NODE_REACHED = 1 << 4,
	NODE_DEEPER = 1 << 5, /* its path is longer than that of its route */
};

struct node {
	u64 address;
	u32 type : 24; /* an index in the reader's table */
	u32 flags : 8;
	s32 unexplained; /* the refcount, less the references found */
	u32 first_edge;	 /* the next node's is the end */
	union {
		u32 size;   /* until it is reached, in units of SIZE_UNIT beyond LARGE_SIZE */
		u32 parent; /* a node, or MAX_NODES plus the index of a root */
	};
};

/* Edges with one label are alike. Those with a name have a hash of it, from LABEL_NAMED on. */
enum label {
	LABEL_ITEM,
	LABEL_KEY,
	LABEL_OWN_NAMESPACE,
	LABEL_GUESS,
	LABEL_NOTHING, /* a guess that the target's refcount has no room for */
	LABEL_NAMED,
};

struct edge {
	u32 target;
	u32 label;
};

struct type_totals {
	u64 count;
	u64 tracked;
	u64 bytes;
};

struct frame_edge {
	struct reference reference;
	u32 target;
};

/* A growing array that is never copied when it is large. */
struct array {
	void *items;
	u32 count;
	u32 capacity;
};

/* Returns the new item, which is not cleared, or NULL. */
void *array__grow(struct array *array, size_t item_size);

static inline void *array__push(struct array *array, size_t item_size)
{
	if (array->count == array->capacity)
		return array__grow(array, item_size);
	return (char *)array->items + array->count++ * item_size;
}

struct graph {
	struct reader *reader; /* borrowed */
	struct array nodes;
	struct array edges;
	struct array totals;	  /* of struct type_totals, by type; static objects are left out */
	struct array frame_edges; /* what the running frames hold */
	u64 torn;		  /* reads that were dropped because the heap changed */
	struct table pages;	  /* finds the nodes that the scan found */
	struct table strays;	  /* and the others */
};

/* The graph must be cleared afterwards, on failure too. -ESRCH if the process ended meanwhile. */
int graph__build(struct graph *graph, struct reader *reader, const struct heap_progress *progress);
void graph__clear(struct graph *graph);

/* NO_NODE if no object was found there. */
u32 graph__find(const struct graph *graph, u64 address);

u32 reference__label(const struct reference *reference);

static inline struct node *graph__node(const struct graph *graph, u32 index)
{
	return (struct node *)graph->nodes.items + index;
}

static inline struct py_type *graph__type(const struct graph *graph, u32 index)
{
	return reader__type_at(graph->reader, graph__node(graph, index)->type);
}

static inline struct edge *graph__edges(const struct graph *graph, u32 index)
{
	u32 first = index < graph->nodes.count ? graph__node(graph, index)->first_edge
					       : graph->edges.count;

	return (struct edge *)graph->edges.items + first;
}

/* Whether the node still is what it was. */
bool graph__reread(const struct graph *graph, u32 index, struct object *object);

static inline bool node__is_held_from_c(const struct node *node)
{
	return node->unexplained > 0 && !(node->flags & (NODE_GONE | NODE_STATIC | NODE_UNCOUNTED));
}

/* Sizes are exact up to 2 GiB. */
#define LARGE_SIZE (1U << 31)
#define SIZE_UNIT 4096

static inline u64 node__size(const struct node *node)
{
	return node->size < LARGE_SIZE ? node->size : (u64)(node->size - LARGE_SIZE) * SIZE_UNIT;
}
