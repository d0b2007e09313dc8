/* SPDX-License-Identifier: BSD-2-Clause */
/* Sums a heap up by type. */
#pragma once

#include "heap/heap.h"
#include "model/census.h"

struct census_request {
	const char *const *patterns; /* of the types to keep; none keeps all */
	int pattern_count;
	size_t examined; /* how many types get their holders */
	size_t holders;	 /* and how many each */
	bool values;
};

/* Silent. The census must be cleared afterwards, on failure too. */
int census__take(struct census *census, struct heap *heap, const struct census_request *request);
void census__clear(struct census *census);

/* What __slots__ would save on one instance, in bytes as allocated. 0 if they do not apply. */
s64 object__slots_saving(struct reader *reader, const struct object *object);
