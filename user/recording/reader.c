// SPDX-License-Identifier: BSD-2-Clause
#include "recording/reader.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "recording/format.h"
#include "util/log.h"

#define MAX_DEPTH (4 * MAX_FRAMES)
#define MAX_MOMENTS 65536
#define EDGE_SLACK 0.1 /* of an interval: timers never fire on the very second */

/* Entries are added in their order, so each must get the id that the file gives it. */
static void expect_id(struct db *db, sqlite3_stmt *row, u32 id)
{
	if (read_amount(db, row, 0) != id)
		db__check(db, SQLITE_CORRUPT);
}

static void load_frames(struct db *db, struct catalog *catalog)
{
	sqlite3_stmt *row = DB_BIND(db, "SELECT id, text FROM names ORDER BY id");

	while (db__step(db, row))
		expect_id(db, row, catalog__add_name(catalog, read_text(db, row, 1)));
	row = DB_BIND(db,
		      "SELECT id, file, function, line, first_line, app FROM frames ORDER BY id");
	while (db__step(db, row)) {
		struct frame frame = {
			.file = read_id(db, row, 1, catalog__name_count(catalog)),
			.function = read_id(db, row, 2, catalog__name_count(catalog)),
			.line = (s32)read_change(db, row, 3),
			.first_line = (s32)read_change(db, row, 4),
			.app = read_id(db, row, 5, 2),
		};

		expect_id(db, row, catalog__add_frame(catalog, &frame));
	}
}

static void *allocate(struct db *db, s64 count, size_t size)
{
	void *items = calloc(count + 1, size);

	if (!items)
		db__check(db, SQLITE_NOMEM);
	return items;
}

static void load_stacks(struct db *db, struct catalog *catalog)
{
	s64 count = DB_VALUE(db, "SELECT count(*) FROM stacks");
	sqlite3_stmt *row =
		DB_BIND(db, "SELECT id, frame, caller FROM stacks WHERE id ORDER BY id");
	u16 *depths = allocate(db, count, sizeof(*depths));

	while (depths && db__step(db, row)) {
		u32 frame = read_id(db, row, 1, catalog__frame_count(catalog));
		u32 caller = read_id(db, row, 2, catalog__stack_count(catalog));
		u32 stack = catalog__add_stack(catalog, caller, frame);

		expect_id(db, row, stack);
		if (stack > count || depths[caller] == MAX_DEPTH)
			db__check(db, SQLITE_CORRUPT);
		else
			depths[stack] = depths[caller] + 1;
	}
	free(depths);
}

static double seconds_in(s64 ns)
{
	return (double)ns / NS_PER_SECOND;
}

static bool ends_before(const struct recording_query *query, s64 start_ns, s64 duration_ns)
{
	return query->from > 0 &&
	       seconds_in(start_ns) + (1 - EDGE_SLACK) * seconds_in(duration_ns) <= query->from;
}

static bool starts_after(const struct recording_query *query, s64 start_ns, s64 duration_ns)
{
	return query->to > 0 && start_ns &&
	       seconds_in(start_ns) + EDGE_SLACK * seconds_in(duration_ns) >= query->to;
}

/* Sets the times of the span, and returns the intervals in it; none if first > last. */
static struct interval_range choose_range(struct db *db, struct recording *recording,
					  const struct recording_query *query)
{
	sqlite3_stmt *row =
		DB_BIND(db, "SELECT id, start_ns, duration_ns, unknown FROM intervals ORDER BY id");
	struct interval_range range = { .first = LLONG_MAX };

	while (db__step(db, row)) {
		s64 start_ns = read_amount(db, row, 1), duration_ns = read_amount(db, row, 2);

		if (range.first != LLONG_MAX && starts_after(query, start_ns, duration_ns))
			break;
		recording->span.unknown |= read_id(db, row, 3, UINT_MAX);
		if (range.first == LLONG_MAX && ends_before(query, start_ns, duration_ns)) {
			recording->from = seconds_in(start_ns + duration_ns);
			continue;
		}
		range.last = read_amount(db, row, 0);
		if (range.first == LLONG_MAX)
			range.first = range.last;
		recording->span.seconds += seconds_in(duration_ns);
	}
	return range;
}

static void load_holders(struct db *db, struct recording *recording, struct profile *total)
{
	sqlite3_stmt *row = DB_BIND(db, "SELECT stack, type, path, pid, example FROM holders");
	u32 names = catalog__name_count(recording->catalog);

	recording->timeline.holders = TABLE_OF(struct holder, key);
	while (db__step(db, row)) {
		struct holder holder = {
			.key.stack = read_id(db, row, 0, catalog__stack_count(recording->catalog)),
			.key.type = read_id(db, row, 1, names),
			.path = read_id(db, row, 2, names),
			.example = read_amount(db, row, 4),
		};
		struct holder *of_any_process = table__get(&total->holders, &holder.key), *of_one;

		if (of_any_process)
			*of_any_process = holder;
		holder.key.pid = read_id(db, row, 3, INT_MAX);
		of_one = table__get(&recording->timeline.holders, &holder.key);
		if (of_one)
			*of_one = holder;
		if (!of_any_process || !of_one)
			db__check(db, SQLITE_NOMEM);
	}
}

static void load_cells(struct db *db, const struct catalog *catalog, bool by_process,
		       struct interval_range range, struct profile *profile)
{
	if (by_process)
		load_process_counts(db, range, profile);
	else
		load_stack_counts(db, catalog, range, profile);
}

static void load_profiles(struct db *db, struct recording *recording, bool by_process,
			  struct interval_range range)
{
	struct profile *total = &recording->span;

	load_cells(db, recording->catalog, by_process, range, &recording->span);
	load_ids(db, recording->catalog, range, &recording->span);
	load_processes(db, recording->catalog, range, &recording->span);
	if (recording->from > 0) {
		total = &recording->longer_total;
		profile__init(total, recording->span.mode);
		total->start = recording->span.start;
		total->seconds = recording->from;
		load_cells(db, recording->catalog, by_process,
			   (struct interval_range){ 0, range.first - 1 }, total);
		if (profile__add(total, &recording->span))
			db__check(db, SQLITE_NOMEM);
		recording->span.start += recording->from;
	}
	load_holders(db, recording, total);
	recording->total = total;
}

static void load_changes(struct db *db, struct recording *recording, s64 moment, s64 room)
{
	struct timeline *timeline = &recording->timeline;
	const struct catalog *catalog = recording->catalog;
	sqlite3_stmt *row = DB_BIND(
		db, "SELECT stack, type, pid, objects, bytes FROM survivors WHERE moment = ?",
		moment);

	while ((s64)timeline->change_count < room && db__step(db, row))
		timeline->changes[timeline->change_count++] = (struct survivor_change){
			.moment = timeline->count,
			.by.key.stack = read_id(db, row, 0, catalog__stack_count(catalog)),
			.by.key.type = read_id(db, row, 1, catalog__name_count(catalog)),
			.by.key.pid = read_id(db, row, 2, INT_MAX),
			.by.objects = read_change(db, row, 3),
			.by.bytes = read_change(db, row, 4),
		};
}

static void load_timeline(struct db *db, struct recording *recording,
			  const struct recording_query *query)
{
	struct timeline *timeline = &recording->timeline;
	s64 changes = DB_VALUE(db, "SELECT count(*) FROM survivors");
	s64 count = DB_VALUE(db, "SELECT count(*) FROM moments");
	sqlite3_stmt *row =
		DB_BIND(db, "SELECT id, start_ns, duration_ns, born, died, bytes, cpu_ns, "
			    "pause_ns, alive_bytes, rss, running FROM moments ORDER BY id");

	if (count > MAX_MOMENTS)
		db__check(db, SQLITE_CORRUPT);
	timeline->moments = allocate(db, count, sizeof(*timeline->moments));
	timeline->changes = allocate(db, changes, sizeof(*timeline->changes));
	while ((s64)timeline->count < count && db__step(db, row)) {
		s64 start_ns = read_amount(db, row, 1), duration_ns = read_amount(db, row, 2);

		if (timeline->count > timeline->first && starts_after(query, start_ns, duration_ns))
			break;
		if (timeline->count == timeline->first && ends_before(query, start_ns, duration_ns))
			timeline->first++;
		load_changes(db, recording, read_amount(db, row, 0), changes);
		timeline->moments[timeline->count++] = (struct moment){
			.start_ns = start_ns,
			.duration_ns = duration_ns,
			.born = read_amount(db, row, 3),
			.died = read_amount(db, row, 4),
			.bytes = read_amount(db, row, 5),
			.cpu_ns = read_amount(db, row, 6),
			.pause_ns = read_amount(db, row, 7),
			.alive_bytes = read_change(db, row, 8),
			.rss = read_amount(db, row, 9),
			.running = read_id(db, row, 10, INT_MAX),
		};
	}
}

static void load_header(struct db *db, struct recording *recording)
{
	sqlite3_stmt *row = DB_BIND(db, "SELECT mode, started_ns, finished FROM recording");

	if (!db__step(db, row)) {
		db__check(db, SQLITE_CORRUPT);
		return;
	}
	profile__init(&recording->span,
		      strcmp(read_text(db, row, 0), "exact") ? MODE_SAMPLED : MODE_EXACT);
	recording->span.start = seconds_in(sqlite3_column_int64(row, 1));
	recording->finished = read_amount(db, row, 2);
}

static int load(struct db *db, struct recording *recording, const char *path,
		const struct recording_query *query)
{
	struct interval_range range;

	recording->catalog = catalog__new();
	if (!recording->catalog)
		db__check(db, SQLITE_NOMEM);
	load_header(db, recording);
	range = choose_range(db, recording, query);
	if (db->status)
		return explain_read_error(db, path);
	if (range.first > range.last && recording->from > 0)
		return log_fail(-ERANGE, "%s is only %.1f s long; give an earlier --from", path,
				recording->from);
	if (range.first > range.last)
		return log_fail(-EINVAL, "%s is empty: not one interval was recorded in it", path);
	load_frames(db, recording->catalog);
	load_stacks(db, recording->catalog);
	load_profiles(db, recording, query->by_process, range);
	load_timeline(db, recording, query);
	return db->status ? explain_read_error(db, path) : 0;
}

int recording__read(struct recording *recording, const char *path,
		    const struct recording_query *query)
{
	struct db db = { 0 };
	int err;

	*recording = (struct recording){ 0 };
	err = open_recording(&db, path) ?: load(&db, recording, path, query);
	db__close(&db);
	return err;
}

void recording__clear(struct recording *recording)
{
	catalog__free(recording->catalog);
	profile__clear(&recording->span);
	profile__clear(&recording->longer_total);
	timeline__clear(&recording->timeline);
	*recording = (struct recording){ 0 };
}
