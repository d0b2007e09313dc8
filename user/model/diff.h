/* SPDX-License-Identifier: BSD-2-Clause */
/* What got better and worse between two profiles, per second of the target's CPU time. */
#pragma once

#include "model/rows.h"

enum measure {
	MEASURE_BORN,
	MEASURE_BYTES,
	MEASURES,
};

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDES,
};

enum direction {
	DIRECTION_WORSE,
	DIRECTION_BETTER,
	DIRECTION_SAME, /* or within sampling error, or too small a part of the whole to matter */
};

struct change {
	struct row_key key; /* a function and a type, in the new catalog; no line */
	s32 line;	    /* the busiest, in the new profile if the function is in it */
	u64 busiest;
	u64 amounts[SIDES][MEASURES];
	u64 samples[SIDES];
	double variances[SIDES][MEASURES];
	double rates[SIDES][MEASURES];
	enum direction direction;
	double growth; /* of the measure that decides: 0.5 is half as much again; may be infinite */
	double impact; /* that change as a share of the whole */
};

struct diff {
	struct change total;
	struct change *list; /* by direction, then by impact */
	size_t count;
	double cpu_seconds[SIDES];
};

/* Both profiles must have used CPU time. The base's names are added to @catalog. */
int diff__build(struct diff *diff, const struct catalog *base_catalog, const struct profile *base,
		struct catalog *catalog, const struct profile *profile, enum grouping by);
void diff__free(struct diff *diff);

/* Whether it is worse by more than @threshold, in percent. */
bool change__exceeds(const struct change *change, double threshold);
/* How many changes are, the total included. */
size_t diff__regressions(const struct diff *diff, double threshold);
