/* SPDX-License-Identifier: BSD-2-Clause */
/* A profile's cells, grouped and sorted for a table. */
#pragma once

#include "model/catalog.h"
#include "model/profile.h"

enum grouping {
	BY_APP,
	BY_LINE,
	BY_FUNCTION,
	BY_TYPE,
	BY_PID,
};

enum sort_key {
	SORT_BORN,
	SORT_DIED,
	SORT_BYTES,
	SORT_ALIVE,
	SORT_ALIVE_BYTES,
	SORT_TEMPORARY,
	SORT_FREELIST,
	SORT_GC,
};

/* Parts that the grouping leaves out are 0. */
struct row_key {
	u32 file;
	u32 function;
	s32 line;
	u32 type;
	u32 pid;
};

struct row {
	struct row_key key;
	u32 via;	      /* by app: the library frame that most of the births went through */
	u32 holder;	      /* a name: the path that holds most of the survivors, or 0 */
	u64 example;	      /* the address of one of them */
	struct counts counts; /* of the span */
	s64 alive;	      /* at its end */
	s64 alive_bytes;
};

struct rows {
	struct row *list;
	size_t count;
};

struct row_key row_key_of(const struct catalog *catalog, const struct cell_key *cell,
			  enum grouping by);

/* @total runs from the attach to the end of @span, and may be @span itself. */
int rows__build(struct rows *rows, const struct catalog *catalog, const struct profile *span,
		const struct profile *total, enum grouping by);
s64 row__value(const struct row *row, enum sort_key key);
void rows__sort(struct rows *rows, const struct catalog *catalog, enum sort_key key);
void rows__free(struct rows *rows);
