/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells lines whose survivors keep growing from those that fill up and stop. */
#pragma once

#include "model/rows.h"
#include "model/timeline.h"
#include "model/trend.h"

struct leak {
	struct row_key key;
	enum trend trend;
	struct holder holder; /* of most survivors; its path is 0 if none is known */
	u32 via;	      /* by app: the library frame that most of them came through */
	s64 alive;
	s64 alive_bytes;
	double objects_per_minute; /* over the second half, as is the next */
	double bytes_per_minute;
	double samples;	    /* about how many stand behind what is alive; 0 if all were counted */
	double levelled_at; /* in seconds from the start of the recording */
	/* What was alive at the start and after each step: in bytes, or else in objects. */
	double levels[LEAK_STEPS + 1];
};

/* The survivors of all stacks that one global, attribute or local holds. */
struct root {
	char name[128]; /* the start of their paths */
	struct leak sum;
};

struct leaks {
	struct leak *list; /* by trend, then the worst first */
	size_t count;
	struct table roots; /* of struct root, only to go through: the fastest growing first */
	struct leak total;
	struct leak held_growth; /* the roots that grow, added up */
	struct leak growth;	 /* those, and the lines that grow outside them */
	int steps;
	double times[LEAK_STEPS + 1]; /* of the levels, in seconds */
	bool went_idle;		      /* so a leak would have levelled off too */
};

int leaks__find(struct leaks *leaks, const struct catalog *catalog, const struct timeline *timeline,
		const struct profile *span, enum grouping by);
void leaks__free(struct leaks *leaks);
