/* SPDX-License-Identifier: BSD-2-Clause */
/* Running totals of many processes that come and go, in bounded memory. */
#pragma once

#include "model/catalog.h"
#include "model/timeline.h"

#define MAX_GROUPS 64 /* the first of them takes whatever finds no other */
#define CHURN_TYPES 16
#define GROWTH_TYPES 8
#define MAX_ALLOCATIONS 131072
#define OTHER_LABEL "<other>"

enum tally {
	TALLY_BORN,
	TALLY_DIED,
	TALLY_TEMPORARY,
	TALLY_FREED_BY_GC,
	TALLY_BYTES,
	TALLY_FREELIST_HITS,
	TALLY_FREELIST_MISSES,
	TALLY_REUSES,
	TALLY_COLLISIONS,
	TALLY_ALIVE, /* only these two ever fall */
	TALLY_ALIVE_BYTES,
	TALLIES,
};

struct type_series {
	u32 type; /* a name; 0 for all types without a series of their own */
	s64 tallies[TALLIES];
};

/* The processes of one service in one container. */
struct group {
	u32 service; /* names */
	u32 container;
	u32 running;
	double last_seen;	   /* in the fleet's seconds */
	struct process_info usage; /* of all that there ever were; the rss of those running */
	int series_count;	   /* 0 while the group is unused */
	int churn_types;
	struct type_series series[1 + CHURN_TYPES + GROWTH_TYPES];
};

/* In the keys of `allocated` and of snapshots, the index of a group stands in place of the pid. */
struct fleet {
	struct group groups[MAX_GROUPS];
	enum mode mode;
	u32 unknown;
	double seconds;
	double updated;		    /* Unix time */
	struct table members;	    /* the group of each running process */
	struct table alive;	    /* of struct survivors */
	struct table alive_by_type; /* the same, by group and with no stacks */
	struct table allocated;	    /* the same, of all that was ever born */
};

void fleet__init(struct fleet *fleet);
void fleet__clear(struct fleet *fleet);
int fleet__add(struct fleet *fleet, const struct profile *interval);

struct heap_entry {
	struct cell_key key;
	s64 allocated_objects;
	s64 allocated_bytes;
	s64 alive_objects;
	s64 alive_bytes;
};

#define HEAP_TABLE TABLE_OF(struct heap_entry, key)

/* Adds the present figures by stack, times @sign, to a table of struct heap_entry. */
int fleet__snapshot(const struct fleet *fleet, struct table *heap, int sign);
