/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks a path against the process once more, and puts it into words. */
#pragma once

#include "heap/routes.h"

#define MAX_PATH_TEXT 1024

struct path {
	char text[MAX_PATH_TEXT]; /* "orders.AUDIT -> list[4,210] -> WSGIRequest" */
	enum root_kind root;
	size_t before_holder;	  /* the length of the text before the last holder, or 0 */
	size_t before_object;	  /* and before the object itself */
	enum reference_kind last; /* how the last holder holds it */
	enum kind holder;
};

/* -ESTALE if any link of it is no longer there. */
int path__of_node(const struct routes *routes, u32 node, struct path *path);

/* The path that stands for a route, and the node that it leads to. */
int path__of_route(const struct routes *routes, const struct route *route, struct path *path,
		   u32 *example);

/* The path to @holder, and on through its reference to @node. */
int path__through(const struct routes *routes, u32 holder, u32 node, struct path *path);

/* The path of one variable of a running frame. */
int path__of_frame_edge(const struct routes *routes, const struct frame_edge *edge,
			struct path *path);

/* Says where the object is kept, as in "a key in pricing.QUOTES". Returns @out. */
char *path__place(const struct path *path, char *out, size_t size);

/* "orders.Cache" */
char *class__name(struct reader *reader, u64 type, char *out, size_t size);
