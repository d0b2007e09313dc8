// SPDX-License-Identifier: BSD-2-Clause
/* Turns a profile into the rows of one interval. */
#include <math.h>
#include <stdlib.h>

#include "recording/format.h"

#define MAX_VARINT 10
#define COUNT_VALUES(counts)                                                        \
	(counts)->born, (counts)->died, (counts)->temporary, (counts)->freed_by_gc, \
		(counts)->bytes, (counts)->freed_bytes, (counts)->freelist_births,  \
		(counts)->freelist_hits, (counts)->samples,                         \
		llround(sqrt((counts)->born_variance)), llround(sqrt((counts)->bytes_variance))

static void step_with_lifetimes(struct db *db, sqlite3_stmt *insert, const struct counts *counts)
{
	u8 blob[LIFETIME_BUCKETS * (1 + MAX_VARINT)];
	int size = 0;

	if (!insert)
		return;
	for (int bucket = 0; bucket < LIFETIME_BUCKETS; bucket++) {
		if (counts->lifetimes[bucket])
			blob[size++] = bucket;
		for (u64 rest = counts->lifetimes[bucket]; rest; rest >>= 7)
			blob[size++] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
	}
	db__check(db, sqlite3_bind_blob(insert, sqlite3_bind_parameter_count(insert), blob, size,
					SQLITE_STATIC));
	db__step(db, insert);
}

struct sorted_cell {
	u64 stack_and_type;
	const struct counts *counts;
};

static int compare_cells(const void *left, const void *right)
{
	const struct sorted_cell *a = left, *b = right;

	return (a->stack_and_type > b->stack_and_type) - (a->stack_and_type < b->stack_and_type);
}

/* Processes are added up here, or workers that restart would grow the file without end. */
static s64 store_stack_counts(struct db *db, s64 id, const struct table *cells)
{
	struct sorted_cell *sorted = calloc(cells->count + 1, sizeof(*sorted));
	const struct cell *cell;
	s64 rows = 0;

	if (!sorted) {
		db__check(db, SQLITE_NOMEM);
		return 0;
	}
	table__for_each(cells, cell)
		sorted[table__index(cells, cell)] =
			(struct sorted_cell){ (u64)cell->key.stack << 32 | cell->key.type,
					      &cell->counts };
	qsort(sorted, cells->count, sizeof(*sorted), compare_cells);
	for (u32 i = 0; i < cells->count; rows++) {
		u64 key = sorted[i].stack_and_type;
		struct counts sum = { 0 };

		while (i < cells->count && sorted[i].stack_and_type == key)
			counts__add(&sum, sorted[i++].counts);
		step_with_lifetimes(
			db,
			DB_BIND(db, "INSERT INTO counts VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", id,
				key >> 32, (u32)key, COUNT_VALUES(&sum)),
			&sum);
	}
	free(sorted);
	return rows;
}

static void store_process_counts(struct db *db, s64 id, const struct table *cells)
{
	static const char sql[] = "INSERT INTO process_counts VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
	struct table sums = TABLE_OF(struct cell, key);
	const struct cell *cell;

	table__for_each(cells, cell) {
		struct cell *sum = table__get(&sums, &(struct cell_key){ .pid = cell->key.pid });

		if (sum)
			counts__add(&sum->counts, &cell->counts);
		else
			db__check(db, SQLITE_NOMEM);
	}
	table__for_each(&sums, cell)
		step_with_lifetimes(
			db, DB_BIND(db, sql, id, cell->key.pid, COUNT_VALUES(&cell->counts)),
			&cell->counts);
	table__clear(&sums);
}

static void store_ids(struct db *db, s64 id, const struct table *ids)
{
	static const char sql[] =
		"INSERT INTO ids VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET "
		"calls = calls + excluded.calls, pid = excluded.pid, id = excluded.id, "
		"holder = coalesce(nullif(excluded.holder, 0), holder)";
	const struct id_cell *cell;

	table__for_each(ids, cell) {
		const struct id_key *key = &cell->key;

		DB_RUN(db, sql, id, key->verdict, key->flags, key->stack, key->type,
		       key->before_stack, key->before_type, key->died_stack, key->stale_stack,
		       cell->calls, key->pid, cell->id, cell->holder);
	}
}

static void store_process(struct db *db, s64 id, const struct process_info *process)
{
	DB_RUN(db, "INSERT INTO processes VALUES (?,?,?,?,?,?,?,?,?,?)", id, process->pid,
	       process->name, process->version, process->running, process->waiting, process->rss,
	       process->cpu_ns, process->probe_ns, process->gate_ns);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (process->losses[loss])
			db__step_with_text(db,
					   DB_BIND(db, "INSERT INTO losses VALUES (?,?,?,?)", id,
						   process->pid, process->losses[loss]),
					   loss_name(loss));
	for (int generation = 0; generation < GENERATIONS; generation++) {
		const struct collections *runs = &process->collections[generation];

		if (runs->count)
			DB_RUN(db, "INSERT INTO collections VALUES (?,?,?,?,?,?)", id, process->pid,
			       generation, runs->count, runs->pause_ns, runs->longest_ns);
	}
}

void store_interval(struct db *db, s64 id, s64 start_ns, s64 duration_ns,
		    const struct profile *profile, const struct table *process_cells)
{
	s64 rows = store_stack_counts(db, id, &profile->cells);
	const struct process_info *process;

	store_process_counts(db, id, process_cells);
	store_ids(db, id, &profile->ids);
	table__for_each(&profile->processes, process)
		store_process(db, id, process);
	DB_RUN(db, "INSERT INTO intervals VALUES (?,?,?,?,?)", id, start_ns, duration_ns,
	       profile->unknown, rows);
}

void delete_intervals(struct db *db, struct interval_range range)
{
	static const char *const deletions[] = {
		"DELETE FROM intervals WHERE id BETWEEN ? AND ?",
		"DELETE FROM counts WHERE interval BETWEEN ? AND ?",
		"DELETE FROM process_counts WHERE interval BETWEEN ? AND ?",
		"DELETE FROM ids WHERE interval BETWEEN ? AND ?",
		"DELETE FROM processes WHERE interval BETWEEN ? AND ?",
		"DELETE FROM losses WHERE interval BETWEEN ? AND ?",
		"DELETE FROM collections WHERE interval BETWEEN ? AND ?",
	};

	for (size_t i = 0; i < ARRAY_SIZE(deletions); i++)
		DB_RUN(db, deletions[i], range.first, range.last);
}
