// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <stdlib.h>

#include "cmd/run.h"
#include "output/watch.h"
#include "python/resolve.h"
#include "session/watching.h"

#define OUTPUT_BUFFER (256 * 1024)

struct watch {
	const struct options *options;
	struct session *session;
	struct watching *watching;
	FILE *out;
	struct jsonl json;
	struct view view;
	u32 pid;
};

static int on_began(void *ctx, const struct watch_outcome *outcome)
{
	struct watch *watch = ctx;

	watch->pid = outcome->pid;
	if (watch->options->json)
		return json_watch_begin(&watch->json, outcome);
	text_watch_begin(watch->out, &watch->view, outcome);
	return 0;
}

static int on_changed(void *ctx, const struct refcount_change *change)
{
	struct watch *watch = ctx;

	if (watch->options->json)
		return json_watch_change(&watch->json, change);
	text_watch_change(watch->out, &watch->view, watch->pid, change);
	return 0;
}

static int on_idle(void *ctx)
{
	struct watch *watch = ctx;

	run_flush(watch->out, watch->session);
	return 0;
}

static int summarise(struct watch *watch, const struct watch_outcome *outcome)
{
	struct balance_line *lines = balance__settle(&outcome->balance, watch->view.catalog);
	int err;

	if (!lines)
		return log_fail(-ENOMEM, "out of memory");
	if (watch->options->json)
		err = json_watch_summary(&watch->json, &watch->view, outcome, lines);
	else
		err = text_watch_summary(watch->out, &watch->view, outcome, lines);
	free(lines);
	return err;
}

static int run(struct watch *watch)
{
	const struct options *options = watch->options;
	const struct watch_config config = {
		.operand = options->operand,
		.type = options->types.count ? options->types.items[0] : NULL,
		.budgeted = !options->exact && (!options->command || options->overhead),
		.values = options->values,
		.ctx = watch,
		.began = on_began,
		.changed = on_changed,
	};
	int err;

	watch->view = run_view(options, watch->session);
	jsonl__init(&watch->json, watch->out, watch->view.catalog);
	err = watching__new(watch->session, &config, &watch->watching);
	if (!err) {
		err = session__run(watch->session);

		const struct watch_outcome *outcome = watching__outcome(watch->watching);

		if (outcome)
			err = summarise(watch, outcome) ?: err;
		else if (!err)
			err = watching__explain_absence(watch->watching);
	}
	jsonl__clear(&watch->json);
	watching__free(watch->watching);
	return err;
}

static int check_target(const struct options *options)
{
	if (options->operand && options->pid_count > 1)
		return log_fail(-EINVAL, "an object is in one process; give a single -p");
	if (options->operand && options->command && operand_is_address(options->operand))
		return log_fail(
			-EINVAL,
			"a program that has not started has no address to watch; give module:name or --type NAME");
	return 0;
}

int cmd_watch(const struct options *options)
{
	static char buffer[OUTPUT_BUFFER];
	/* Like ids, a watch cannot sample, and so has the same allowance. */
	struct session_config config = run_config(options, MODE_IDS);
	struct watch watch = { .options = options };
	struct session_hooks hooks = { .ctx = &watch, .idle = on_idle };
	int status, err;

	if (check_target(options))
		return STATUS_USAGE;
	watch.out = run_open_outlet(options, &watch.session);
	if (!watch.out)
		return STATUS_FAILED;
	setvbuf(watch.out, buffer, _IOFBF, sizeof(buffer));
	config.mode = MODE_EXACT;
	config.children &= options->command || !options->operand;
	err = session__new(&config, &hooks, &watch.session) ?: run(&watch);
	err = run_close_output(watch.out, options) ?: err;
	status = run_status(watch.session, err);
	session__free(watch.session);
	return status;
}
