// SPDX-License-Identifier: BSD-2-Clause
#include "recording/writer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/timeline.h"
#include "recording/format.h"
#include "util/embed.h"
#include "util/log.h"

#define TEXT_OF(number) #number
#define PRAGMA(name, number) "PRAGMA " #name " = " TEXT_OF(number) ";"
#define BYTES_PER_SURVIVOR 250 /* of the whole file: their rows get about a tenth of it */

EMBED_TEXT(recording_schema, "user/recording/schema.sql");

struct writer {
	struct db db;
	const char *path;
	s64 max_bytes;
	s64 next_id; /* of an interval and a moment */
	s64 elapsed_ns;
	u32 names; /* how many of each are in the file */
	u32 frames;
	u32 stacks;
	struct table alive;   /* of struct survivors */
	struct table changes; /* to it, that are still to be written */
	s64 alive_bytes;
	s64 survivor_rows;
};

static int commit(struct writer *writer)
{
	struct db *db = &writer->db;
	double kept = (double)writer->elapsed_ns / NS_PER_SECOND;
	const char *cause;

	if (!db->handle) /* already reported */
		return -EIO;
	db__exec(db, "COMMIT");
	if (!db->status)
		return 0;
	/* Closing rolls back, which leaves the file as it was after the last interval. */
	db__close(db);
	if (db->status == SQLITE_FULL ||
	    ((db->status & 0xff) != SQLITE_BUSY && db->system_errno == ENOSPC))
		return log_fail(-ENOSPC,
				"the disk is full: %s holds the first %.1f s; free some space, "
				"or record to another disk",
				writer->path, kept);
	if ((db->status & 0xff) == SQLITE_BUSY)
		cause = "another program has kept it locked for a minute";
	else if ((db->status & 0xff) == SQLITE_IOERR && db->system_errno)
		cause = strerror(db->system_errno);
	else
		cause = sqlite3_errstr(db->status);
	return log_fail(-EIO, "cannot write %s: %s; it holds the first %.1f s", writer->path, cause,
			kept);
}

int writer__new(const char *path, enum mode mode, s64 max_bytes, struct writer **out)
{
	struct writer *writer = malloc(sizeof(*writer));
	struct db *db;
	int err;

	if (!writer)
		return log_fail(-ENOMEM, "out of memory");
	*writer = (struct writer){ .path = path,
				   .max_bytes = max_bytes,
				   .alive = SURVIVORS_TABLE,
				   .changes = SURVIVORS_TABLE };
	db = &writer->db;
	db__open(db, path, SQLITE_OPEN_READWRITE);
	/*
	 * With a rollback journal and no spilling, the file changes only for an instant at each
	 * commit, and is whole by itself at all other times. A write-ahead log would be neither.
	 */
	db__exec(db, "PRAGMA cache_spill = OFF; PRAGMA cache_size = -16000;"
		     "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY; BEGIN");
	db__exec(db, PRAGMA(application_id, APPLICATION_ID) PRAGMA(user_version, FORMAT_VERSION));
	db__exec(db, recording_schema);
	db__step_with_text(db, DB_BIND(db, "INSERT INTO recording VALUES (?, 0, 0)"),
			   mode == MODE_SAMPLED ? "sampled" : "exact");
	err = commit(writer);
	if (err)
		writer__free(writer);
	else
		*out = writer;
	return err;
}

void writer__free(struct writer *writer)
{
	if (!writer)
		return;
	db__close(&writer->db);
	table__clear(&writer->alive);
	table__clear(&writer->changes);
	free(writer);
}

static void store_catalog(struct writer *writer, const struct catalog *catalog)
{
	struct db *db = &writer->db;

	for (; writer->names < catalog__name_count(catalog); writer->names++)
		db__step_with_text(db, DB_BIND(db, "INSERT INTO names VALUES (?,?)", writer->names),
				   catalog__name(catalog, writer->names));
	for (; writer->frames < catalog__frame_count(catalog); writer->frames++) {
		struct frame frame = catalog__frame(catalog, writer->frames);

		DB_RUN(db, "INSERT INTO frames VALUES (?,?,?,?,?,?)", writer->frames, frame.file,
		       frame.function, frame.line, frame.first_line, frame.app);
	}
	for (; writer->stacks < catalog__stack_count(catalog); writer->stacks++) {
		struct stack stack = catalog__stack(catalog, writer->stacks);

		DB_RUN(db, "INSERT INTO stacks VALUES (?,?,?)", writer->stacks, stack.frame,
		       stack.caller);
	}
}

/* A look that lost its way in a changing heap, "<held from C...", does not undo a better one. */
static void store_holders(struct db *db, const struct catalog *catalog, const struct table *holders)
{
	const struct holder *holder;

	table__for_each(holders, holder)
		DB_RUN(db,
		       holder__is_named(holder, catalog)
			       ? "REPLACE INTO holders VALUES (?,?,?,?,?)"
			       : "INSERT OR IGNORE INTO holders VALUES (?,?,?,?,?)",
		       holder->key.stack, holder->key.type, holder->path, holder->key.pid,
		       holder->example);
}

/* What an ended process left alive counts in its last moment, and is gone in the next. */
static void store_survivors(struct writer *writer, const struct profile *interval)
{
	const struct process_info *process;
	const struct survivors *change;
	struct db *db = &writer->db;
	int err = survivors__add_interval(&writer->alive, interval)
			  ?: survivors__add_interval(&writer->changes, interval);

	table__for_each(&writer->changes, change) {
		DB_RUN(db, "INSERT INTO survivors VALUES (?,?,?,?,?,?)", writer->next_id,
		       change->key.stack, change->key.type, change->key.pid, change->objects,
		       change->bytes);
		writer->alive_bytes += change->bytes;
	}
	writer->survivor_rows += writer->changes.count;
	table__clear(&writer->changes);
	table__for_each(&interval->processes, process)
		if (!err && !process->running)
			err = survivors__drop(&writer->alive, process->pid, &writer->changes);
	if (err)
		db__check(db, SQLITE_NOMEM);
}

static void store_moment(struct writer *writer, const struct profile *interval, s64 duration_ns)
{
	struct process_info usage = profile__usage(interval);
	const struct process_info *process;
	struct counts sum = { 0 };
	const struct cell *cell;
	s64 pause_ns = 0, running = 0;

	store_survivors(writer, interval);
	table__for_each(&interval->cells, cell)
		counts__add(&sum, &cell->counts);
	table__for_each(&interval->processes, process)
		running += process->running;
	for (int generation = 0; generation < GENERATIONS; generation++)
		pause_ns += (s64)usage.collections[generation].pause_ns;
	DB_RUN(&writer->db, "INSERT INTO moments VALUES (?,?,?,?,?,?,?,?,?,?,?)", writer->next_id,
	       writer->elapsed_ns, duration_ns, sum.born, sum.died, sum.bytes, writer->alive_bytes,
	       usage.cpu_ns, pause_ns, usage.rss, running);
}

int writer__append(struct writer *writer, const struct catalog *catalog,
		   const struct profile *interval)
{
	s64 duration_ns = llround(interval->seconds * NS_PER_SECOND);
	struct db *db = &writer->db;
	int err;

	db__exec(db, "BEGIN");
	if (!writer->next_id)
		DB_RUN(db, "UPDATE recording SET started_ns = ?",
		       llround(interval->start * NS_PER_SECOND));
	store_catalog(writer, catalog);
	store_interval(db, writer->next_id, writer->elapsed_ns, duration_ns, interval,
		       &interval->cells);
	store_holders(db, catalog, &interval->holders);
	store_moment(writer, interval, duration_ns);
	merge_intervals(db, catalog, writer->max_bytes);
	writer->survivor_rows =
		merge_moments(db, writer->survivor_rows, writer->max_bytes / BYTES_PER_SURVIVOR);
	err = commit(writer);
	if (!err) {
		writer->next_id++;
		writer->elapsed_ns += duration_ns;
	}
	return err;
}

int writer__finish(struct writer *writer)
{
	db__exec(&writer->db, "BEGIN; UPDATE recording SET finished = 1");
	return commit(writer);
}
