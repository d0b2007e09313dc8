/* SPDX-License-Identifier: BSD-2-Clause */
/* The types that keep dead objects for reuse. Without a GIL, each thread has its own lists. */
#pragma once

#include <stddef.h>

struct freelist {
	int minor;
	const char *type; /* tp_name; subclasses have no freelist */
	int capacity;	  /* for tuples, of each length */
	int longest;	  /* for tuples, the greatest length that is served; otherwise 0 */
};

/* All those of CPython 3.@minor. From 3.14, that of int serves only ints of one digit. */
const struct freelist *freelists_of(int minor, size_t *count);

/* NULL if the type has none in @version, which is like "3.12.1". */
const struct freelist *freelist_of(const char *version, const char *type);
