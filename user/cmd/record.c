// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/report.h"
#include "cmd/run.h"
#include "recording/writer.h"
#include "session/relay.h"
#include "target/invoker.h"

#define FIRST_PROGRESS_SECONDS 10
#define PROGRESS_SECONDS 600

/* A file that we are going to write. One that exists is kept until there is something to write. */
struct claim {
	char path[PATH_MAX];
	bool force;
	bool ours;
};

struct record {
	const struct options *options;
	struct session *session;
	struct relay *relay;
	struct claim recording;
	struct claim report; /* has no path unless the output is a report */

	/* The relay's thread has the rest while it runs. */
	struct writer *writer;
	const struct catalog *catalog;
	const struct profile *interval;
	bool live_line;
	double seconds;
	double next_progress;
	u64 born;
	u64 lost;
};

static int create(struct claim *claim)
{
	int fd = open(claim->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return log_fail(-errno, "cannot write %s: %m; choose another place with -o",
				claim->path);
	close(fd);
	claim->ours = true;
	return 0;
}

static int stake(struct claim *claim)
{
	struct stat file;

	if (lstat(claim->path, &file))
		return create(claim);
	if (!stat(claim->path, &file) && !S_ISREG(file.st_mode))
		return log_fail(-EINVAL, "%s is not a regular file; name one with -o", claim->path);
	if (!claim->force)
		return log_fail(-EEXIST, "%s exists; choose another name, or add --force",
				claim->path);
	return 0;
}

/* A new file, so that it has neither the old one's readers nor its permissions. */
static int take(struct claim *claim)
{
	if (claim->ours)
		return 0;
	if (unlink(claim->path) && errno != ENOENT)
		return log_fail(-errno, "cannot replace %s: %m", claim->path);
	return create(claim);
}

static int stake_files(void *ctx)
{
	struct record *record = ctx;

	return (*record->report.path ? stake(&record->report) : 0) ?: stake(&record->recording);
}

static int remove_unused_files(void *ctx)
{
	struct record *record = ctx;

	if (record->recording.ours && !record->seconds)
		unlink(record->recording.path);
	if (record->report.ours)
		unlink(record->report.path);
	return 0;
}

static struct phrase progress(const struct record *record)
{
	struct stat file = { 0 };

	stat(record->recording.path, &file);
	return phrase_of("%s, %s births, lost %s, %s", format_duration(record->seconds * 1e9).text,
			 format_count((double)record->born).text,
			 format_exact((s64)record->lost).text,
			 format_bytes((double)file.st_size).text);
}

static void show_progress(struct record *record)
{
	if (record->live_line) {
		/* The cursor goes back, so that any message writes over the line. */
		fprintf(stderr, "\033[Krecording: %s\r", progress(record).text);
	} else if (record->seconds >= record->next_progress) {
		log_note("recording: %s", progress(record).text);
		record->next_progress += fmin(record->next_progress, PROGRESS_SECONDS);
	}
}

static int append(void *ctx)
{
	struct record *record = ctx;
	int err = 0;

	if (!record->writer)
		err = take(&record->recording)
			      ?: writer__new(record->recording.path, record->interval->mode,
					     RECORDING_MAX_BYTES, &record->writer);
	return err ?: writer__append(record->writer, record->catalog, record->interval);
}

static int store(void *ctx, const struct catalog *catalog, const struct profile *interval)
{
	struct record *record = ctx;
	const struct cell *cell;
	int err;

	record->catalog = catalog;
	record->interval = interval;
	err = invoker__run(append, record);
	if (err)
		return err;
	record->seconds += interval->seconds;
	record->lost += profile__lost(interval);
	table__for_each(&interval->cells, cell)
		record->born += cell->counts.born;
	show_progress(record);
	return 0;
}

static int on_interval(void *ctx, const struct profile *interval)
{
	struct record *record = ctx;

	return relay__send(record->relay, session__catalog(record->session), interval);
}

static int finish_writer(void *writer)
{
	return writer__finish(writer);
}

static int trace(struct record *record)
{
	struct session_config config = run_config(record->options, MODE_SAMPLED);
	struct session_hooks hooks = { .ctx = record, .interval = on_interval };
	int err;

	config.whole_stacks = config.holders = config.no_total = true;
	config.bury_workers = !record->options->command;
	err = session__new(&config, &hooks, &record->session) ?:
	      relay__new(store, record, &record->relay) ?: relay__start(record->relay);
	if (err)
		return err;
	err = session__run(record->session);
	err = relay__finish(record->relay) ?: err;
	if (record->live_line)
		fputs("\033[K", stderr);
	if (!err && record->writer)
		err = invoker__run(finish_writer, record->writer);
	writer__free(record->writer);
	return err;
}

/* The recording is removed only once the report is whole. */
static int convert(void *ctx)
{
	struct record *record = ctx;
	struct options options = *record->options;

	options.operand = record->recording.path;
	options.pid_count = 0;
	options.command = NULL;
	if (take(&record->report) || cmd_report(&options))
		return log_fail(-EIO, "the recording is kept as %s", record->recording.path);
	record->report.ours = false;
	unlink(record->recording.path);
	return 0;
}

static int conclude(struct record *record)
{
	const char *output = record->options->output;
	struct phrase totals = progress(record);
	int err = *record->report.path ? invoker__run(convert, record) : 0;

	if (!err && *record->report.path)
		log_note("wrote %s", output);
	else if (!err)
		log_note("wrote %s (%s); next: objsnoop report %s", output, totals.text, output);
	return err;
}

int cmd_record(const struct options *options)
{
	bool is_report = report_format_of(options) != FORMAT_UNSET;
	struct record record = {
		.options = options,
		.recording.force = options->force,
		.report.force = options->force,
		/* A launched program's output would run into the line. */
		.live_line = isatty(STDERR_FILENO) && !options->command,
		.next_progress = FIRST_PROGRESS_SECONDS,
	};
	int status, err;

	if (!strcmp(options->output, "-") || strlen(options->output) >= PATH_MAX - 16)
		return log_fail(STATUS_USAGE, "record writes to a file; name one with -o");
	snprintf(record.recording.path, PATH_MAX, "%s%s", options->output, is_report ? ".db" : "");
	snprintf(record.report.path, PATH_MAX, "%s", is_report ? options->output : "");
	err = invoker__run(stake_files, &record) ?: trace(&record);
	if (!err && record.seconds)
		err = conclude(&record);
	else if (record.seconds && is_report)
		log_note("the recording so far is kept as %s", record.recording.path);
	invoker__run(remove_unused_files, &record);
	relay__free(record.relay);
	status = run_status(record.session, err);
	session__free(record.session);
	return status;
}
