/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathers what there is to say about one object. Silent. */
#pragma once

#include "heap/heap.h"
#include "model/inspection.h"

/* @inspection starts zeroed. -EAGAIN if the object changed meanwhile. */
int inspection__describe(struct inspection *inspection, struct reader *reader,
			 const struct object *object, bool values);

/* -ENOENT if the heap has no object at that address. */
int inspection__find_referrers(struct inspection *inspection, const struct heap *heap);
