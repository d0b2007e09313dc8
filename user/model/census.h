/* SPDX-License-Identifier: BSD-2-Clause */
/* What `objsnoop heap` found. */
#pragma once

#include <stddef.h>

#include "event.h"

struct holding {
	char *path;
	char *value; /* of the example, or NULL */
	u64 count;
	u64 bytes;
	u64 example;
};

struct holdings {
	struct holding *list;
	size_t count;
};

/* The types of one name. */
struct census_row {
	char type[MAX_TYPE_NAME];
	u64 count;
	u64 tracked; /* by the cycle collector */
	u64 bytes;
	u64 held_from_c;  /* objects with more references than were found */
	s64 slots_saving; /* in bytes, estimated; 0 if __slots__ do not apply */
	bool examined;	  /* for its holders */
	struct holdings holders;
};

struct census {
	int pid;
	const char *version;
	double seconds;
	u64 count;
	u64 bytes;
	u64 torn;
	size_t type_count;	 /* before any were chosen */
	struct census_row *rows; /* the most bytes first */
	size_t row_count;
	struct holdings roots; /* each with all that is nearest to it */
};
