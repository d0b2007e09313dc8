/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a recording, or a range of one, into memory. */
#pragma once

#include "model/catalog.h"
#include "model/timeline.h"

struct recording_query {
	double from;	 /* in seconds from the start */
	double to;	 /* 0 for the end */
	bool by_process; /* cells have a pid and nothing else, and not a stack and a type */
};

struct recording {
	struct catalog *catalog;
	struct profile span;	     /* every interval that overlaps the range */
	const struct profile *total; /* from the start to the end of the span */
	struct timeline timeline;
	double from; /* where the span starts, in seconds from the start */
	bool finished;
	struct profile longer_total;
};

/* Clear @recording afterwards, even if this fails. */
int recording__read(struct recording *recording, const char *path,
		    const struct recording_query *query);
void recording__clear(struct recording *recording);
