// SPDX-License-Identifier: BSD-2-Clause
/* Keeps a recording small by giving up detail in time, and nothing else. */
#include "recording/format.h"

#define MAX_ROWS 700000 /* of counts, all of which a report reads */
#define MAX_INTERVALS 300
#define MIN_INTERVALS 6
#define MAX_MOMENTS 240
#define MIN_MOMENTS 24

/*
 * The neighbours that are shortest for their age. Intervals then grow with their age, so a row
 * is rewritten only a few times however long the recording runs.
 */
static const char INTERVAL_PAIR[] =
	"SELECT id, lead(id) OVER w, start_ns, duration_ns + lead(duration_ns) OVER w AS length, "
	"unknown | lead(unknown) OVER w FROM intervals WINDOW w AS (ORDER BY id) "
	"ORDER BY 1.0 * length / ((SELECT max(start_ns + duration_ns) FROM intervals) - start_ns) "
	"NULLS LAST, id LIMIT 1";

/* Moments stay even. The latest few are spared, as they may hold a program's shutdown. */
static const char MOMENT_PAIR[] =
	"SELECT id, lead(id) OVER w FROM moments WHERE id < (SELECT max(id) - 3 FROM moments) "
	"WINDOW w AS (ORDER BY id) ORDER BY duration_ns + lead(duration_ns) OVER w NULLS LAST, id "
	"LIMIT 1";

static void merge_two_intervals(struct db *db, const struct catalog *catalog)
{
	sqlite3_stmt *pair = DB_BIND(db, INTERVAL_PAIR);
	struct profile merged, by_process;
	struct interval_range range;
	s64 start_ns, duration_ns;

	if (!db__step(db, pair))
		return;
	profile__init(&merged, MODE_EXACT);
	profile__init(&by_process, MODE_EXACT);
	range.first = read_amount(db, pair, 0);
	range.last = read_amount(db, pair, 1);
	start_ns = read_amount(db, pair, 2);
	duration_ns = read_amount(db, pair, 3);
	merged.unknown = read_amount(db, pair, 4);
	sqlite3_reset(pair);

	load_stack_counts(db, catalog, range, &merged);
	load_process_counts(db, range, &by_process);
	load_ids(db, catalog, range, &merged);
	load_processes(db, catalog, range, &merged);
	delete_intervals(db, range);
	store_interval(db, range.first, start_ns, duration_ns, &merged, &by_process.cells);
	profile__clear(&merged);
	profile__clear(&by_process);
}

static bool too_many_intervals(struct db *db, s64 max_bytes)
{
	s64 pages = DB_VALUE(db, "PRAGMA page_count") - DB_VALUE(db, "PRAGMA freelist_count");
	bool too_large = pages * DB_VALUE(db, "PRAGMA page_size") > max_bytes ||
			 DB_VALUE(db, "SELECT sum(row_count) FROM intervals") > MAX_ROWS;

	return DB_VALUE(db, "SELECT count(*) FROM intervals") >
	       (too_large ? MIN_INTERVALS : MAX_INTERVALS);
}

void merge_intervals(struct db *db, const struct catalog *catalog, s64 max_bytes)
{
	while (too_many_intervals(db, max_bytes))
		merge_two_intervals(db, catalog);
}

static s64 survivor_rows(struct db *db, s64 first, s64 last)
{
	return DB_VALUE(db, "SELECT count(*) FROM survivors WHERE moment BETWEEN ? AND ?", first,
			last);
}

/* Returns how many rows of survivors that saved. */
static s64 merge_two_moments(struct db *db)
{
	sqlite3_stmt *pair = DB_BIND(db, MOMENT_PAIR);
	s64 first, second, rows;

	if (!db__step(db, pair))
		return 0;
	first = read_amount(db, pair, 0);
	second = read_amount(db, pair, 1);
	sqlite3_reset(pair);
	rows = survivor_rows(db, first, second);

	DB_RUN(db,
	       "UPDATE moments SET (duration_ns, born, died, bytes, cpu_ns, pause_ns, alive_bytes, "
	       "rss, running) = (SELECT sum(duration_ns), sum(born), sum(died), sum(bytes), "
	       "sum(cpu_ns), sum(pause_ns), sum(alive_bytes * (id = ?2)), sum(rss * (id = ?2)), "
	       "sum(running * (id = ?2)) FROM moments WHERE id IN (?1, ?2)) WHERE id = ?1",
	       first, second);
	DB_RUN(db,
	       "INSERT INTO survivors SELECT ?1, stack, type, pid, objects, bytes FROM survivors "
	       "WHERE moment = ?2 ON CONFLICT DO UPDATE SET objects = objects + excluded.objects, "
	       "bytes = bytes + excluded.bytes",
	       first, second);
	DB_RUN(db, "DELETE FROM survivors WHERE moment = ? AND objects = 0 AND bytes = 0", first);
	DB_RUN(db, "DELETE FROM survivors WHERE moment = ?", second);
	DB_RUN(db, "DELETE FROM moments WHERE id = ?", second);
	return rows - survivor_rows(db, first, second);
}

s64 merge_moments(struct db *db, s64 rows, s64 max_rows)
{
	while (DB_VALUE(db, "SELECT count(*) FROM moments") >
	       (rows > max_rows ? MIN_MOMENTS : MAX_MOMENTS))
		rows -= merge_two_moments(db);
	return rows;
}
