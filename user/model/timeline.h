/* SPDX-License-Identifier: BSD-2-Clause */
/* How totals and survivors changed over time, in finer steps than whole stacks can afford. */
#pragma once

#include "model/profile.h"

struct moment {
	u64 start_ns; /* since the start of the recording */
	u64 duration_ns;
	u64 born;
	u64 died;
	u64 bytes;
	u64 cpu_ns;
	u64 pause_ns;
	s64 alive_bytes; /* at its end, as are the next two */
	u64 rss;
	u32 running; /* processes */
};

/* What is alive in a cell, or a change in that. */
struct survivors {
	struct cell_key key;
	s64 objects;
	s64 bytes;
};

#define SURVIVORS_TABLE TABLE_OF(struct survivors, key)

struct survivor_change {
	u32 moment; /* an index */
	struct survivors by;
};

struct timeline {
	struct moment *moments;
	size_t count;
	size_t first; /* those before it precede the chosen range, and say what was alive by then */
	struct survivor_change *changes;
	size_t change_count;
	struct table holders; /* of struct holder */
};

void timeline__clear(struct timeline *timeline);

/* These keep a table of struct survivors, which has no entry for a cell with nothing in it. */
int survivors__add(struct table *table, const struct cell_key *key, s64 objects, s64 bytes);
int survivors__add_interval(struct table *table, const struct profile *interval);
/* Takes out an ended process's objects, and subtracts them from @changes unless it is NULL. */
int survivors__drop(struct table *table, u32 pid, struct table *changes);
