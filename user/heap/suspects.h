/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks for pointers to objects in the memory that extension objects keep outside of themselves. */
#pragma once

#include "heap/graph.h"

struct suspect_search {
	const struct graph *graph;
	const struct heap_progress *progress;
	/* The pointer may be a leftover of the memory's earlier use, so it proves nothing. */
	int (*found)(void *ctx, u32 suspect, u32 node);
	void *ctx;
};

/* Reports the objects that are held from C, each time that one turns up. */
int suspects__find(const struct suspect_search *search);
