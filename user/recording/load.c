// SPDX-License-Identifier: BSD-2-Clause
/* Adds the rows of intervals to a profile, trusting none of them. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "recording/format.h"

#define MAX_AMOUNT (1LL << 60)

s64 read_change(struct db *db, sqlite3_stmt *row, int column)
{
	sqlite3_value *value = sqlite3_column_value(row, column);
	s64 number = sqlite3_value_int64(value);

	if (sqlite3_value_type(value) == SQLITE_INTEGER && number > -MAX_AMOUNT &&
	    number < MAX_AMOUNT)
		return number;
	db__check(db, SQLITE_CORRUPT);
	return 0;
}

s64 read_amount(struct db *db, sqlite3_stmt *row, int column)
{
	s64 amount = read_change(db, row, column);

	if (amount >= 0)
		return amount;
	db__check(db, SQLITE_CORRUPT);
	return 0;
}

u32 read_id(struct db *db, sqlite3_stmt *row, int column, u32 limit)
{
	s64 id = read_amount(db, row, column);

	if (id < limit)
		return id;
	db__check(db, SQLITE_CORRUPT);
	return 0;
}

const char *read_text(struct db *db, sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	if (!text)
		db__check(db, SQLITE_CORRUPT);
	return text ?: "";
}

static void *entry_for(struct db *db, struct table *table, const void *key)
{
	void *entry = db->status ? NULL : table__get(table, key);

	if (!entry)
		db__check(db, SQLITE_NOMEM);
	return entry;
}

static bool add_lifetimes(struct counts *sum, const u8 *blob, int size)
{
	for (int at = 0; at < size;) {
		u8 bucket = blob[at++];
		int shift = 0;

		do {
			if (bucket >= LIFETIME_BUCKETS || at == size || shift > 56)
				return false;
			sum->lifetimes[bucket] += (u64)(blob[at] & 0x7f) << shift;
			shift += 7;
		} while (blob[at++] & 0x80);
	}
	return true;
}

/* The row begins with COUNT_COLUMNS. */
static void add_counts(struct db *db, sqlite3_stmt *row, const struct cell_key *key,
		       struct profile *profile)
{
	struct cell *cell = entry_for(db, &profile->cells, key);
	const u8 *blob = sqlite3_column_blob(row, 11);

	if (!cell)
		return;
	cell->counts.born += read_amount(db, row, 0);
	cell->counts.died += read_amount(db, row, 1);
	cell->counts.temporary += read_amount(db, row, 2);
	cell->counts.freed_by_gc += read_amount(db, row, 3);
	cell->counts.bytes += read_amount(db, row, 4);
	cell->counts.freed_bytes += read_amount(db, row, 5);
	cell->counts.freelist_births += read_amount(db, row, 6);
	cell->counts.freelist_hits += read_amount(db, row, 7);
	cell->counts.samples += read_amount(db, row, 8);
	cell->counts.born_variance += pow((double)read_amount(db, row, 9), 2);
	cell->counts.bytes_variance += pow((double)read_amount(db, row, 10), 2);
	if (blob && !add_lifetimes(&cell->counts, blob, sqlite3_column_bytes(row, 11)))
		db__check(db, SQLITE_CORRUPT);
}

void load_stack_counts(struct db *db, const struct catalog *catalog, struct interval_range range,
		       struct profile *profile)
{
	s64 missing = DB_VALUE(db, "SELECT sum(row_count) FROM intervals WHERE id BETWEEN ? AND ?",
			       range.first, range.last);
	sqlite3_stmt *row = DB_BIND(db,
				    "SELECT " COUNT_COLUMNS
				    ", stack, type FROM counts WHERE interval BETWEEN ? AND ?",
				    range.first, range.last);

	for (; missing >= 0 && db__step(db, row); missing--) {
		struct cell_key key = {
			.stack = read_id(db, row, 12, catalog__stack_count(catalog)),
			.type = read_id(db, row, 13, catalog__name_count(catalog)),
		};

		add_counts(db, row, &key, profile);
	}
	if (missing)
		db__check(db, SQLITE_CORRUPT);
}

void load_process_counts(struct db *db, struct interval_range range, struct profile *profile)
{
	sqlite3_stmt *row = DB_BIND(db,
				    "SELECT " COUNT_COLUMNS ", pid FROM process_counts "
				    "WHERE interval BETWEEN ? AND ?",
				    range.first, range.last);

	while (db__step(db, row))
		add_counts(db, row, &(struct cell_key){ .pid = read_id(db, row, 12, INT_MAX) },
			   profile);
}

void load_ids(struct db *db, const struct catalog *catalog, struct interval_range range,
	      struct profile *profile)
{
	u32 stacks = catalog__stack_count(catalog), names = catalog__name_count(catalog);
	sqlite3_stmt *row = DB_BIND(db,
				    "SELECT verdict, flags, pid, stack, type, before_stack, "
				    "before_type, died_stack, stale_stack, calls, id, holder "
				    "FROM ids WHERE interval BETWEEN ? AND ?",
				    range.first, range.last);

	while (db__step(db, row)) {
		struct id_key key = {
			.verdict = read_id(db, row, 0, ID_COLLISION + 1),
			.flags = read_id(db, row, 1, UINT_MAX),
			.pid = read_id(db, row, 2, INT_MAX),
			.stack = read_id(db, row, 3, stacks),
			.type = read_id(db, row, 4, names),
			.before_stack = read_id(db, row, 5, stacks),
			.before_type = read_id(db, row, 6, names),
			.died_stack = read_id(db, row, 7, stacks),
			.stale_stack = read_id(db, row, 8, stacks),
		};
		struct id_cell *cell = entry_for(db, &profile->ids, &key);

		if (!cell)
			return;
		cell->calls += read_amount(db, row, 9);
		cell->id = (u64)read_amount(db, row, 10) ?: cell->id;
		cell->holder = read_id(db, row, 11, names) ?: cell->holder;
	}
}

/* The row begins with a pid. */
static struct process_info *process_for(struct db *db, sqlite3_stmt *row, struct profile *profile)
{
	u32 pid = read_id(db, row, 0, INT_MAX);

	return entry_for(db, &profile->processes, &pid);
}

static void load_losses(struct db *db, struct interval_range range, struct profile *profile)
{
	sqlite3_stmt *row =
		DB_BIND(db, "SELECT pid, count, cause FROM losses WHERE interval BETWEEN ? AND ?",
			range.first, range.last);
	struct process_info *process;

	while (db__step(db, row) && (process = process_for(db, row, profile))) {
		/* A cause that only a later release knows is a loss all the same. */
		enum loss cause = LOSS_GAP;

		for (int loss = 0; loss < LOSS_COUNT; loss++)
			if (!strcmp(read_text(db, row, 2), loss_name(loss)))
				cause = loss;
		process->losses[cause] += read_amount(db, row, 1);
	}
}

static void load_collections(struct db *db, struct interval_range range, struct profile *profile)
{
	sqlite3_stmt *row = DB_BIND(db,
				    "SELECT pid, generation, count, pause_ns, longest_ns "
				    "FROM collections WHERE interval BETWEEN ? AND ?",
				    range.first, range.last);
	struct process_info *process;

	while (db__step(db, row) && (process = process_for(db, row, profile))) {
		struct collections *sum = &process->collections[read_id(db, row, 1, GENERATIONS)];
		u64 longest = read_amount(db, row, 4);

		sum->count += read_amount(db, row, 2);
		sum->pause_ns += read_amount(db, row, 3);
		if (longest > sum->longest_ns)
			sum->longest_ns = longest;
	}
}

void load_processes(struct db *db, const struct catalog *catalog, struct interval_range range,
		    struct profile *profile)
{
	sqlite3_stmt *row = DB_BIND(db,
				    "SELECT pid, name, version, running, waiting, rss, cpu_ns, "
				    "probe_ns, gate_ns FROM processes "
				    "WHERE interval BETWEEN ? AND ? ORDER BY interval",
				    range.first, range.last);
	struct process_info *process;

	while (db__step(db, row) && (process = process_for(db, row, profile))) {
		process->name = read_id(db, row, 1, catalog__name_count(catalog));
		process->version = read_id(db, row, 2, catalog__name_count(catalog));
		process->running = read_amount(db, row, 3);
		process->waiting = read_amount(db, row, 4);
		process->rss = read_amount(db, row, 5);
		process->cpu_ns += read_amount(db, row, 6);
		process->probe_ns += read_amount(db, row, 7);
		process->gate_ns += read_amount(db, row, 8);
	}
	load_losses(db, range, profile);
	load_collections(db, range, profile);
}
