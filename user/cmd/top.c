/* SPDX-License-Identifier: BSD-2-Clause */
#include "cmd/run.h"
#include "cmd/top_screen.h"
#include "output/json.h"
#include "output/screen_terminal.h"
#include "output/text.h"

struct top {
	const struct options *options;
	struct session *session;
	FILE *out;
	struct jsonl json;
};

static int write_json(struct top *top, const char *record, const struct view *view)
{
	int err;

	jsonl__begin(&top->json, record);
	err = json_profile_fields(&top->json, view);
	return jsonl__end(&top->json) ?: err;
}

static int on_interval(void *ctx, const struct profile *interval)
{
	struct top *top = ctx;
	struct view view = run_view(top->options, top->session);
	int err = 0;

	view.span = interval;
	if (top->options->json)
		err = write_json(top, "interval", &view);
	else if (!session__stopping(top->session))
		err = text_interval(top->out, &view);
	run_flush(top->out, top->session);
	return err;
}

static int summarise(struct top *top)
{
	struct view view = run_view(top->options, top->session);

	if (!session__started(top->session))
		return 0;
	return top->options->json ? write_json(top, "summary", &view)
				  : text_summary(top->out, &view);
}

static int top_as_stream(const struct options *options)
{
	struct session_config config = run_config(options, MODE_SAMPLED);
	struct top top = { .options = options, .out = run_open_outlet(options, &top.session) };
	struct session_hooks hooks = { .ctx = &top, .interval = on_interval };
	int status;
	int err;

	if (!top.out)
		return STATUS_FAILED;
	config.holders = true;
	config.bury_workers = !options->command;
	err = session__new(&config, &hooks, &top.session);
	if (!err) {
		jsonl__init(&top.json, top.out, session__catalog(top.session));
		err = session__run(top.session);
		err = summarise(&top) ?: err;
	}
	err = run_close_output(top.out, options) ?: err;
	status = run_status(top.session, err);
	jsonl__clear(&top.json);
	session__free(top.session);
	return status;
}

int cmd_top(const struct options *options)
{
	if (options->json || options->output || terminal_keyboard() < 0)
		return top_as_stream(options);
	return top_on_screen(options);
}
