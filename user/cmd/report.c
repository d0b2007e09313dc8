// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/run.h"
#include "output/diff.h"
#include "output/folded.h"
#include "output/html.h"
#include "output/json.h"
#include "output/leaks.h"
#include "output/pprof.h"
#include "output/text.h"
#include "output/text_ids.h"
#include "recording/reader.h"
#include "util/background.h"

#define STORIES 5

struct report {
	const struct options *options;
	enum report_format format;
	struct recording recording;
	struct recording other; /* the base, or the same recording by process */
	struct view view;
	struct view other_view;
	struct leaks leaks;
	struct diff diff;
	int base_err;
};

enum report_format report_format_of(const struct options *options)
{
	static const struct {
		const char *suffix;
		enum report_format format;
	} suffixes[] = {
		{ ".html", FORMAT_HTML },     { ".htm", FORMAT_HTML },
		{ ".pb.gz", FORMAT_PPROF },   { ".pprof", FORMAT_PPROF },
		{ ".folded", FORMAT_FOLDED }, { ".json", FORMAT_JSON },
		{ ".jsonl", FORMAT_JSON },    { ".txt", FORMAT_TEXT },
	};
	size_t length = options->output ? strlen(options->output) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && options->format == FORMAT_UNSET; i++) {
		size_t ending = strlen(suffixes[i].suffix);

		if (length >= ending &&
		    !strcasecmp(options->output + length - ending, suffixes[i].suffix))
			return suffixes[i].format;
	}
	return options->format;
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return a && b && !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static int check_usage(const struct options *options, enum report_format format)
{
	bool tabular = format == FORMAT_TEXT || format == FORMAT_JSON;

	if (options->base && !tabular)
		return log_fail(
			-EINVAL,
			"--base gives text or JSON; pprof -diff_base compares two pprof files");
	if (options->leaks && !tabular && format != FORMAT_HTML)
		return log_fail(-EINVAL, "--leaks gives text, JSON or HTML; choose one with -f");
	if (options->by == BY_PID && (options->base || !tabular))
		return log_fail(-EINVAL, "--by pid is for text and JSON of one recording; drop it");
	if (format == FORMAT_PPROF && !options->output && isatty(STDOUT_FILENO))
		return log_fail(-EINVAL,
				"a pprof profile is binary; write it to a file with -o FILE.pb.gz");
	if (is_same_file(options->output, options->operand) ||
	    is_same_file(options->output, options->base))
		return log_fail(-EINVAL, "%s is the recording itself; choose another name",
				options->output);
	return 0;
}

static int read_view(const struct options *options, const char *path, bool by_process,
		     struct recording *recording, struct view *view)
{
	struct recording_query query = { options->from, options->to, by_process };
	int err = recording__read(recording, path, &query);

	*view = run_view(options, NULL);
	view->catalog = recording->catalog;
	view->span = &recording->span;
	view->total = recording->total;
	return err;
}

static void *read_base(void *ctx)
{
	struct report *report = ctx;

	report->base_err = read_view(report->options, report->options->base, false, &report->other,
				     &report->other_view);
	return NULL;
}

static int read_both(struct report *report)
{
	const struct options *options = report->options;
	pthread_t thread;
	int err = start_thread(&thread, read_base, report);

	if (err)
		return log_fail(err, "cannot start a thread: %s", strerror(-err));
	err = read_view(options, options->operand, false, &report->recording, &report->view);
	pthread_join(thread, NULL);
	return err ?: report->base_err;
}

static int compare(struct report *report)
{
	const struct profile *base = &report->other.span, *profile = &report->recording.span;
	const struct options *options = report->options;
	int err = read_both(report);

	if (err)
		return err;
	if (base->mode != profile->mode)
		return log_fail(
			-EINVAL,
			"%s is %s and %s is %s, so their CPU times do not compare; record both the same way",
			options->base, mode_name(base->mode), options->operand,
			mode_name(profile->mode));
	if (!profile__usage(base).cpu_ns || !profile__usage(profile).cpu_ns)
		return log_fail(
			-EINVAL,
			"the target used no CPU time in %s, so there is nothing to compare; record it under load",
			profile__usage(base).cpu_ns ? options->operand : options->base);
	err = diff__build(&report->diff, report->other.catalog, base, report->recording.catalog,
			  profile, options->by);
	return err ? log_fail(err, "out of memory for the comparison") : 0;
}

static int check_folded_figure(const struct view *view)
{
	static const u32 needs[] = { [SORT_BYTES] = UNKNOWN_BYTES,
				     [SORT_ALIVE_BYTES] = UNKNOWN_BYTES,
				     [SORT_FREELIST] = UNKNOWN_FREELIST,
				     [SORT_GC] = UNKNOWN_GC };

	if (view->sort < ARRAY_SIZE(needs) && view->span->unknown & needs[view->sort])
		return log_fail(-EINVAL,
				"this recording does not know that figure; choose another --sort");
	return 0;
}

static int analyse(struct report *report)
{
	const struct options *options = report->options;
	bool by_process = options->by == BY_PID && !options->leaks;
	struct recording *recording = &report->recording;
	int err;

	if (options->base)
		return compare(report);
	err = read_view(options, options->operand, by_process && report->format == FORMAT_TEXT,
			recording, &report->view);
	if (err)
		return err;
	if (by_process && report->format == FORMAT_JSON)
		return read_view(options, options->operand, true, &report->other,
				 &report->other_view);
	if (report->format == FORMAT_FOLDED)
		return check_folded_figure(&report->view);
	if (options->leaks || report->format == FORMAT_HTML)
		err = leaks__find(&report->leaks, recording->catalog, &recording->timeline,
				  &recording->span, options->by);
	return err ? log_fail(err, "out of memory for the leaks") : 0;
}

static struct phrase recording_note(const struct report *report)
{
	const struct recording *recording = &report->recording;
	struct phrase note = { "" };

	if ((report->options->from > 0 || report->options->to > 0) && !report->options->leaks)
		phrase__add(&note,
			    "This covers %.1f s to %.1f s of the recording, in whole intervals. ",
			    recording->from, recording->from + recording->span.seconds);
	if (!recording->finished)
		phrase__add(&note, "The recording was cut short, or is still being written. ");
	if (*note.text)
		note.text[strlen(note.text) - 1] = '\0';
	return note;
}

static struct comparison comparison_of(const struct report *report)
{
	return (struct comparison){ &report->other_view, &report->view, &report->diff,
				    report->options->threshold };
}

static int print_findings(FILE *out, const struct view *view)
{
	int limit = view->rows ?: STORIES, told = 0;
	const struct finding *finding;
	struct findings findings;
	int err = findings__build(&findings, view->catalog, &view->rules, view->span);

	table__for_each(&findings.groups, finding) {
		if (err || told == limit || (finding->key.verdict != ID_COLLISION && !view->reuses))
			continue;
		if (!told++)
			fputc('\n', out);
		text_finding(out, view, finding);
	}
	findings__clear(&findings);
	return err;
}

static int write_text(FILE *out, const struct report *report)
{
	struct comparison comparison = comparison_of(report);

	text_labelled(out, "Note:", recording_note(report).text);
	if (report->options->base)
		return text_comparison(out, &comparison);
	if (report->options->leaks)
		return text_leaks(out, &report->view, &report->leaks);
	return text_summary(out, &report->view) ?: print_findings(out, &report->view);
}

static int put_profile(struct jsonl *json, const struct report *report)
{
	struct view view = report->view;
	struct jsonl by_process;
	int err;

	view.by = view.by == BY_PID ? BY_APP : view.by;
	err = json_profile_fields(json, &view) ?: json_findings(json, &view);
	if (err || report->view.by != BY_PID)
		return err;
	jsonl__init(&by_process, json->out, report->other.catalog);
	by_process.comma = true;
	err = json_rows(&by_process, "by_pid", &report->other_view, BY_PID);
	jsonl__clear(&by_process);
	return err;
}

static int write_json(FILE *out, const struct report *report)
{
	struct comparison comparison = comparison_of(report);
	const struct recording *recording = &report->recording;
	struct jsonl json;
	int err = 0;

	jsonl__init(&json, out, recording->catalog);
	jsonl__begin(&json, "summary");
	jsonl__real(&json, "from", recording->from);
	jsonl__real(&json, "to", recording->from + recording->span.seconds);
	jsonl__bool(&json, "finished", recording->finished);
	if (report->options->base)
		json_comparison_fields(&json, &comparison);
	else if (report->options->leaks)
		json_leaks_fields(&json, &report->view, &report->leaks);
	else
		err = put_profile(&json, report);
	err = jsonl__end(&json) ?: err;
	jsonl__clear(&json);
	return err;
}

static int write_format(FILE *out, const struct report *report)
{
	struct phrase note = recording_note(report);

	if (report->format == FORMAT_TEXT)
		return write_text(out, report);
	if (report->format == FORMAT_JSON)
		return write_json(out, report);
	if (report->format == FORMAT_HTML)
		return html_report(out, &(struct page){ &report->view, &report->recording.timeline,
							&report->leaks, note.text });
	if (*note.text)
		log_note("%s", note.text);
	return report->format == FORMAT_PPROF ? pprof_report(out, &report->view)
					      : folded_report(out, &report->view);
}

static int write_report(const struct report *report)
{
	FILE *out = run_open_output(report->options);
	int err;

	if (!out)
		return -EIO;
	err = write_format(out, report);
	return run_close_output(out, report->options) ?: err;
}

int cmd_report(const struct options *options)
{
	struct report report = { .options = options, .format = report_format_of(options) };
	size_t regressions;
	int err;

	if (report.format == FORMAT_UNSET)
		report.format = FORMAT_TEXT;
	if (check_usage(options, report.format))
		return STATUS_USAGE;
	err = analyse(&report) ?: write_report(&report);
	regressions =
		err || !options->base ? 0 : diff__regressions(&report.diff, options->threshold);
	if (regressions)
		log_note("%s of more than %g%%", format_amount(regressions, "regression").text,
			 options->threshold);
	diff__free(&report.diff);
	leaks__free(&report.leaks);
	recording__clear(&report.other);
	recording__clear(&report.recording);
	return err ? STATUS_FAILED : regressions ? STATUS_TRIPPED : STATUS_OK;
}
