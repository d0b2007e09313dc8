/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the keys of dicts and sets that id() may have made. Silent. */
#pragma once

#include "heap/graph.h"

struct id_key_found {
	u64 id;
	u64 carrier; /* the int */
	u32 prefix;  /* of the object that lives at that address now */
	bool occupied;
};

/* Gives an array of struct id_key_found, each read just now. -E2BIG once it has @limit of them. */
int graph__find_id_keys(const struct graph *graph, u32 limit, struct array *found);
