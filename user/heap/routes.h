/* SPDX-License-Identifier: BSD-2-Clause */
/* The shortest path from a root to every object. Paths that are alike make up one route. */
#pragma once

#include "heap/graph.h"

#define OTHER_ROUTES 0 /* stands for those that there was no room for */

/* In the order in which they are tried. */
enum root_kind {
	ROOT_MODULE,
	ROOT_CLASS,
	ROOT_FRAME,
	ROOT_C,	       /* its refcount is higher than the references that we found */
	ROOT_IMMORTAL, /* it needs no holder */
	ROOT_GARBAGE,  /* only other garbage refers to it */
};

struct root {
	enum root_kind kind;
	u64 owner;		    /* whose dict the root is; for ROOT_C, a suspect or 0 */
	struct reference reference; /* from sys.modules, or from the frame */
};

struct route {
	struct route_key {
		u32 parent;
		u32 label;
		u32 type;
	} key;
	u32 top; /* the ancestor that a root holds by name */
	u32 first;
	u32 last; /* nodes */
	u32 count;
	u16 depth;
	bool deeper; /* some of its nodes are further down a repeating structure */
	u64 bytes;
};

struct routes {
	struct graph *graph; /* borrowed */
	struct array roots;
	struct table table; /* of struct route */
	u32 *of_node;
};

/* Sets each node's parent. The routes must be cleared afterwards, on failure too. */
int routes__build(struct routes *routes, struct graph *graph, const struct heap_progress *progress);
void routes__clear(struct routes *routes);

static inline struct route *routes__at(const struct routes *routes, u32 index)
{
	return table__at(&routes->table, index);
}

static inline const struct root *routes__root(const struct routes *routes, const struct node *top)
{
	return (const struct root *)routes->roots.items + (top->parent - MAX_NODES);
}
