/* SPDX-License-Identifier: BSD-2-Clause */
/* What the reader and the writer of recordings share. */
#pragma once

#include "model/catalog.h"
#include "model/profile.h"
#include "recording/db.h"

#define APPLICATION_ID 0x6f626a73 /* "objs" */
#define FORMAT_VERSION 1

#define COUNT_COLUMNS                                                                              \
	"born, died, temporary, freed_by_gc, bytes, freed_bytes, freelist_births, freelist_hits, " \
	"samples, born_error, bytes_error, lifetimes"

_Static_assert(ID_COLLISION == 3 && FLAG_FREELIST_HIT == 2 && FLAG_IMMORTAL == 64 &&
		       FLAG_FROM_SCAN == 512 && UNKNOWN_BUFFERS == 64 && LIFETIME_UNIT_NS == 64,
	       "recordings hold these numbers");

/* Opens a recording for reading, in one transaction, or says why it cannot. */
int open_recording(struct db *db, const char *path);
/* Says what the connection's error means for a reader, and returns a negative errno. */
int explain_read_error(const struct db *db, const char *path);

/* These check what they read: a value that cannot be right sets the status to SQLITE_CORRUPT. */
s64 read_amount(struct db *db, sqlite3_stmt *row, int column);
s64 read_change(struct db *db, sqlite3_stmt *row, int column);
u32 read_id(struct db *db, sqlite3_stmt *row, int column, u32 limit);
const char *read_text(struct db *db, sqlite3_stmt *row, int column);

/* Intervals with ids from @first to @last. */
struct interval_range {
	s64 first;
	s64 last;
};

/* Each adds to the tables of @profile. Cells have either a stack and a type, or a pid. */
void load_stack_counts(struct db *db, const struct catalog *catalog, struct interval_range range,
		       struct profile *profile);
void load_process_counts(struct db *db, struct interval_range range, struct profile *profile);
void load_ids(struct db *db, const struct catalog *catalog, struct interval_range range,
	      struct profile *profile);
void load_processes(struct db *db, const struct catalog *catalog, struct interval_range range,
		    struct profile *profile);

/* The totals of each process come from @process_cells, which may be the profile's own. */
void store_interval(struct db *db, s64 id, s64 start_ns, s64 duration_ns,
		    const struct profile *profile, const struct table *process_cells);
void delete_intervals(struct db *db, struct interval_range range);

/* Merges neighbours until the file is within its bounds again. */
void merge_intervals(struct db *db, const struct catalog *catalog, s64 max_bytes);
/* Returns how many rows the survivors table has now, given that it had @rows. */
s64 merge_moments(struct db *db, s64 rows, s64 max_rows);
