/* SPDX-License-Identifier: BSD-2-Clause */
/* Folds calls of id() into totals by line, and their reuses and collisions into findings. */
#pragma once

#include "model/catalog.h"
#include "model/profile.h"

struct finding_rules {
	const char *const *ignores; /* each GLOB[:LINE] */
	int ignore_count;
	bool libraries; /* their findings fail a check too */
	/* Optional. NULL if the line cannot be read. */
	const char *(*source_line)(void *ctx, u32 pid, u32 file, int line);
	void *ctx;
};

/* An ignored finding counts as a call and as ignored, not as a reuse or a collision. */
struct id_counts {
	u64 calls;
	u64 shared;
	u64 reuses;
	u64 collisions;
	u64 ignored;
};

struct line_key {
	u32 file;
	s32 line;
};

struct id_site {
	struct line_key key;
	struct frame frame;
	struct id_counts counts;
	u32 shared_as; /* FLAG_SMALL_INT, _INTERNED, _IMMORTAL */
};

struct finding_key {
	u32 verdict;
	u32 from_scan;
	struct line_key origin;
};

struct finding {
	struct finding_key key;
	struct frame origin;  /* the line that made the stale int, or without one the id() call */
	struct id_cell story; /* the commonest */
	u64 count;
	u64 calls; /* of id(), on the lines that met this finding */
	u32 asking_lines;
	bool app; /* one of those is app code */
	u64 told; /* for the caller: the count when it last showed this finding */
};

struct findings {
	const struct catalog *catalog;
	struct finding_rules rules;
	struct id_counts counts;
	struct id_counts app_counts;
	struct table sites;  /* of struct id_site */
	struct table groups; /* of struct finding */
	struct table askers;
	struct table ignored_lines;
};

void findings__init(struct findings *findings, const struct catalog *catalog,
		    const struct finding_rules *rules);
void findings__clear(struct findings *findings);

/* @finding gets the group that the cell joined, or NULL if it is no finding or is ignored. */
int findings__add(struct findings *findings, const struct id_cell *cell, struct finding **finding);

/*
 * Initialises, adds a whole profile, and ranks sites and groups: app code first, then the worst.
 * Nothing can be added or looked up afterwards. Clear it even after an error.
 */
int findings__build(struct findings *findings, const struct catalog *catalog,
		    const struct finding_rules *rules, const struct profile *profile);

/* How many findings fail a check for @verdict or worse. */
u64 findings__failures(const struct findings *findings, enum id_verdict verdict);

enum handover {
	HANDOVER_UNKNOWN,
	HANDOVER_FREELIST,
	HANDOVER_ALLOCATOR,
};

/* Where the memory of a finding's new object came from. */
enum handover id_handover(const struct profile *profile, const struct id_key *key);

/* The innermost frame. */
struct frame stack_site(const struct catalog *catalog, u32 stack);

/* Whether GLOB[:LINE] names this line. The glob may match the path from any directory on. */
bool line_matches(const char *pattern, const char *file, int line);
bool has_ignore_comment(const char *source);
