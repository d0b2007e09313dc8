/* SPDX-License-Identifier: BSD-2-Clause */
/* One look at a whole heap: its objects, their references and the paths to them. */
#pragma once

#include "heap/path.h"

struct heap {
	struct graph graph;
	struct routes routes;
};

/* Silent. The heap must be cleared afterwards, on failure too. */
int heap__read(struct heap *heap, struct reader *reader, const struct heap_progress *progress);
void heap__clear(struct heap *heap);

/* The same for a user who waits: it shows progress when it takes long, and says what went wrong. */
int heap__read_aloud(struct heap *heap, struct reader *reader);
