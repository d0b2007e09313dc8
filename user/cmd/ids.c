/* SPDX-License-Identifier: BSD-2-Clause */
#include "cmd/run.h"
#include "output/json.h"
#include "output/text_ids.h"

#define STATUS_INTERVALS 10 /* between two status lines, when nothing happens */

struct ids {
	const struct options *options;
	struct session *session;
	FILE *out;
	struct jsonl json;
	struct view view;
	struct findings live;
	u64 intervals;
	u64 failures;
};

static bool is_shown(const struct ids *ids, const struct finding *finding)
{
	return finding->key.verdict == ID_COLLISION || ids->view.reuses;
}

static int on_finding(void *ctx, const struct id_cell *cell, double time)
{
	struct ids *ids = ctx;
	struct id_cell one = *cell;
	struct finding *finding;
	int err;

	one.calls = 1;
	err = findings__add(&ids->live, &one, &finding);
	if (err || !finding || !is_shown(ids, finding))
		return err;
	if (ids->options->json)
		return json_finding(&ids->json, &ids->view, &one, time);
	if (!finding->told) {
		text_finding(ids->out, &ids->view, finding);
		finding->told = finding->count;
	}
	return 0;
}

/* The answer comes after the story has been told. */
static int on_holder(void *ctx, const struct id_cell *cell)
{
	struct ids *ids = ctx;
	struct id_cell story = { .key = cell->key, .id = cell->id };
	struct finding *finding;
	int err;

	err = findings__add(&ids->live, &story, &finding);
	if (err || !finding || finding->story.holder)
		return err;
	finding->story.holder = cell->holder;
	if (ids->options->json)
		return json_holder(&ids->json, &ids->view, cell);
	text_finding_holder(ids->out, &ids->view, finding);
	return 0;
}

static int on_idle(void *ctx)
{
	struct ids *ids = ctx;

	run_flush(ids->out, ids->session);
	return 0;
}

static int write_json(struct ids *ids, const char *record, const struct profile *span)
{
	struct view view = ids->view;
	int err;

	view.span = span;
	jsonl__begin(&ids->json, record);
	err = json_ids_fields(&ids->json, &view);
	return jsonl__end(&ids->json) ?: err;
}

/* A finding that goes on is mentioned each time its count has doubled. */
static void print_repeats(struct ids *ids, bool all)
{
	struct finding *finding;

	table__for_each(&ids->live.groups, finding) {
		if (!finding->told ||
		    finding->count < (all ? finding->told + 1 : 2 * finding->told))
			continue;
		text_finding_repeats(ids->out, &ids->view, finding);
		finding->told = finding->count;
	}
}

static int print_progress(struct ids *ids)
{
	bool status_is_due = ids->intervals++ % STATUS_INTERVALS == 0;
	struct findings findings;
	int err;

	print_repeats(ids, status_is_due);
	if (!status_is_due)
		return 0;
	err = findings__build(&findings, ids->view.catalog, &ids->view.rules, ids->view.total);
	if (!err)
		text_ids_status(ids->out, &ids->view, &findings.counts);
	findings__clear(&findings);
	return err;
}

static int on_interval(void *ctx, const struct profile *interval)
{
	struct ids *ids = ctx;
	int err = 0;

	if (ids->options->json)
		err = write_json(ids, "interval", interval);
	else if (!session__stopping(ids->session))
		err = print_progress(ids);
	run_flush(ids->out, ids->session);
	return err;
}

/* Whether the stories told live already say all that there is. */
static bool all_told(const struct ids *ids, const struct findings *findings)
{
	const struct finding *finding;

	table__for_each(&findings->groups, finding) {
		const struct finding *live = table__find(&ids->live.groups, &finding->key);

		if (is_shown(ids, finding) &&
		    (finding->count > 1 || !live || live->story.holder != finding->story.holder))
			return false;
	}
	return true;
}

static int summarise(struct ids *ids)
{
	enum fail_on fail_on = ids->options->fail_on;
	struct findings findings;
	int err;

	if (!session__started(ids->session))
		return 0;
	err = findings__build(&findings, ids->view.catalog, &ids->view.rules, ids->view.total);
	if (!err && ids->options->json)
		err = write_json(ids, "summary", ids->view.total);
	else if (!err)
		err = text_ids_summary(ids->out, &ids->view, &findings, !all_told(ids, &findings));
	if (fail_on)
		ids->failures = findings__failures(
			&findings, fail_on == FAIL_ON_REUSE ? ID_REUSE : ID_COLLISION);
	findings__clear(&findings);
	return err;
}

static int trace_ids(struct ids *ids)
{
	int err;

	ids->view = run_view(ids->options, ids->session);
	jsonl__init(&ids->json, ids->out, ids->view.catalog);
	findings__init(&ids->live, ids->view.catalog, &ids->view.rules);
	err = session__run(ids->session);
	err = summarise(ids) ?: err;
	findings__clear(&ids->live);
	jsonl__clear(&ids->json);
	return err;
}

int cmd_ids(const struct options *options)
{
	struct session_config config = run_config(options, MODE_IDS);
	struct ids ids = { .options = options, .out = run_open_outlet(options, &ids.session) };
	struct session_hooks hooks = {
		.ctx = &ids,
		.interval = on_interval,
		.finding = on_finding,
		.holder = on_holder,
		.idle = on_idle,
	};
	int status;
	int err;

	if (!ids.out)
		return STATUS_FAILED;
	config.holders = true;
	err = session__new(&config, &hooks, &ids.session) ?: trace_ids(&ids);
	err = run_close_output(ids.out, options) ?: err;
	status = run_status(ids.session, err);
	session__free(ids.session);
	if (err || !ids.failures)
		return status;
	return log_fail(STATUS_TRIPPED, "--fail-on tripped by %s%s",
			format_amount(ids.failures, "finding").text,
			options->libraries ? "" : " in app code");
}
