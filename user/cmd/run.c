/* SPDX-License-Identifier: BSD-2-Clause */
#include "cmd/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/outlet.h"
#include "target/invoker.h"
#include "util/log.h"

#define SAMPLING_PERCENT 1
#define IDS_PERCENT 10
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@"
#define JSON_START "{\"record\":"

/* stdio remembers that a write failed, but not why. */
static int write_error;

static bool writes_to_file(const struct options *options)
{
	return options->output && strcmp(options->output, "-") != 0;
}

struct session_config run_config(const struct options *options, enum mode mode)
{
	double percent = options->overhead ?: mode == MODE_IDS ? IDS_PERCENT : SAMPLING_PERCENT;
	bool json_on_stdout = options->json && !writes_to_file(options);

	return (struct session_config){
		.mode = options->exact ? MODE_EXACT : mode,
		.pids = options->pids,
		.pid_count = options->pid_count,
		.launch = { options->command, -1, json_on_stdout ? STDERR_FILENO : -1, -1 },
		.children = !options->no_children,
		.ids_only = mode == MODE_IDS,
		.overhead = percent / 100,
		.duration = options->duration,
		.interval = options->interval,
		.app_paths = options->app_paths.items,
		.app_path_count = options->app_paths.count,
	};
}

static const char *read_source_line(void *session, u32 pid, u32 file, int line)
{
	return session__source_line(session, pid, file, line);
}

static struct phrase target_words(const struct options *options)
{
	struct phrase words = { "" };

	for (int i = 0; i < options->pid_count; i++)
		phrase__add(&words, "%s%d", i ? "," : "-p ", options->pids[i]);
	for (char **word = options->command; word && *word; word++) {
		if (!**word || (*word)[strspn(*word, PLAIN_IN_SHELL)])
			return phrase_of("-- COMMAND");
		phrase__add(&words, "%s %s", word == options->command ? "--" : "", *word);
	}
	return words;
}

struct view run_view(const struct options *options, struct session *session)
{
	struct phrase target = target_words(options);
	struct view view = {
		.by = options->by,
		.sort = options->sort,
		.rows = options->rows,
		.rules = { .ignores = options->ignores.items,
			   .ignore_count = options->ignores.count,
			   .libraries = options->libraries },
		.reuses = options->reuses || options->fail_on == FAIL_ON_REUSE,
	};

	if (!memccpy(view.target, target.text, '\0', sizeof(view.target)))
		snprintf(view.target, sizeof(view.target), "%s",
			 options->command ? "-- COMMAND" : "-p PID");
	if (session) {
		view.catalog = session__catalog(session);
		view.span = view.total = session__total(session);
		view.rules.source_line = read_source_line;
		view.rules.ctx = session;
	}
	return view;
}

/* A job that runs again may replace its own JSON. Anything else could be someone's work. */
static bool is_replaceable(const char *path)
{
	char start[sizeof(JSON_START)] = "";
	int fd = invoker__open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0);
	bool ours = fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && !strcmp(start, JSON_START);

	if (fd >= 0)
		close(fd);
	return ours;
}

static bool has_contents(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_size;
}

/* Leaves what is in the file. */
static FILE *open_file(const struct options *options)
{
	int fd = invoker__open(options->output, O_WRONLY | O_CREAT | O_CLOEXEC,
			       options->values ? 0600 : 0666);
	FILE *out = NULL;

	if (fd < 0) {
		log_fail(fd, "cannot write %s: %s; choose another place with -o", options->output,
			 strerror(-fd));
		return NULL;
	}
	if (has_contents(fd) && !options->force && !is_replaceable(options->output)) {
		log_note("%s exists; choose another name, or add --force", options->output);
	} else {
		out = fdopen(fd, "w");
		if (!out)
			log_note("cannot write %s: %s", options->output, strerror(errno));
	}
	if (!out)
		close(fd);
	return out;
}

FILE *run_open_output(const struct options *options)
{
	FILE *out = writes_to_file(options) ? open_file(options) : stdout;

	if (!out || out == stdout || !has_contents(fileno(out)) || !ftruncate(fileno(out), 0))
		return out;
	log_note("cannot replace %s: %s", options->output, strerror(errno));
	fclose(out);
	return NULL;
}

FILE *run_open_outlet(const struct options *options, struct session *const *session)
{
	FILE *out = writes_to_file(options) ? open_file(options) : stdout;

	if (!out)
		return NULL;
	out = outlet__open(out, out != stdout && has_contents(fileno(out)), session);
	if (!out)
		log_note("out of memory");
	return out;
}

static bool flush_fails(FILE *out)
{
	/* After an earlier failure the buffer may be empty; one more write brings the cause back.
	 */
	if (ferror(out) && !write_error)
		fputc('\n', out);
	if (fflush(out) && !write_error)
		write_error = errno;
	return ferror(out);
}

void run_flush(FILE *out, struct session *session)
{
	if (flush_fails(out))
		session__stop(session);
}

int run_close_output(FILE *out, const struct options *options)
{
	int cause = flush_fails(out) ? write_error ?: EIO : 0;

	if (out != stdout && fclose(out) && !cause)
		cause = errno;
	if (!cause || cause == EPIPE)
		return 0;
	return log_fail(-cause, "cannot write %s: %s; the output is incomplete",
			writes_to_file(options) ? options->output : "to standard output",
			strerror(cause));
}

int run_status(struct session *session, int err)
{
	int status = session ? session__wait(session) : 0;

	return err ? STATUS_FAILED : status;
}
