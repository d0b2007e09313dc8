/* SPDX-License-Identifier: BSD-2-Clause */
#include "cmd/top_screen.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <unistd.h>

#include "cmd/run.h"
#include "output/screen.h"
#include "output/screen_terminal.h"
#include "output/text.h"

/* Also the delay of the first, so that a target which fails or ends at once flashes no screen. */
#define REDRAW_US 250000

enum source {
	SOURCE_TIMER,
	SOURCE_KEYS,
	SOURCE_RESIZE,
	SOURCE_SUSPEND,
	SOURCE_COUNT
};

struct top_screen {
	struct session *session;
	struct screen *screen;
	struct spool *spool;
	struct event *sources[SOURCE_COUNT];
	bool quit;
	int err;
};

static void redraw(struct top_screen *top)
{
	top->err = top->err ?: screen__draw(top->screen);
	if (top->err)
		session__stop(top->session);
	else
		event_add(top->sources[SOURCE_KEYS], NULL);
}

static void on_timer(evutil_socket_t fd, short what, void *ctx)
{
	(void)fd, (void)what;
	redraw(ctx);
}

static void on_keys(evutil_socket_t fd, short what, void *ctx)
{
	struct top_screen *top = ctx;

	(void)fd, (void)what;
	top->quit = !screen__read_keys(top->screen);
	if (top->quit)
		session__stop(top->session);
	else
		redraw(top);
}

static void on_signal(evutil_socket_t number, short what, void *ctx)
{
	struct top_screen *top = ctx;

	(void)what;
	if (number == SIGTSTP)
		terminal_suspend();
	else
		terminal_resize();
	redraw(top);
}

static int on_interval(void *ctx, const struct profile *interval)
{
	return screen__add_interval(((struct top_screen *)ctx)->screen, interval);
}

static int add_sources(struct top_screen *top)
{
	struct event_base *loop = session__loop(top->session);
	struct event **sources = top->sources;

	sources[SOURCE_TIMER] = event_new(loop, -1, EV_PERSIST, on_timer, top);
	sources[SOURCE_KEYS] = event_new(loop, terminal_keyboard(), EV_READ, on_keys, top);
	sources[SOURCE_RESIZE] = evsignal_new(loop, SIGWINCH, on_signal, top);
	sources[SOURCE_SUSPEND] = evsignal_new(loop, SIGTSTP, on_signal, top);
	for (int i = 0; i < SOURCE_COUNT; i++)
		if (!sources[i])
			return log_fail(-ENOMEM, "out of memory for the screen");
	if (event_add(sources[SOURCE_TIMER], &(struct timeval){ .tv_usec = REDRAW_US }) ||
	    event_add(sources[SOURCE_RESIZE], NULL) || event_add(sources[SOURCE_SUSPEND], NULL))
		return log_fail(-EIO, "cannot wait for the terminal; use -o FILE");
	return 0;
}

static int show_session(struct top_screen *top, const struct options *options)
{
	struct view view = run_view(options, top->session);
	int err = screen__new(&view, top->spool, &top->screen);

	err = err ?: add_sources(top) ?: session__run(top->session) ?: top->err;
	for (int i = 0; i < SOURCE_COUNT; i++)
		if (top->sources[i])
			event_free(top->sources[i]);
	screen__free(top->screen);
	spool__release(top->spool);
	if (session__started(top->session))
		err = text_summary(stdout, &view) ?: err;
	err = run_close_output(stdout, options) ?: err;
	if (top->quit && options->command)
		log_note("%s runs on untraced; Ctrl-C ends it", options->command[0]);
	return err;
}

static void divert_to(struct launch *launch, int terminal)
{
	launch->stdin_fd = isatty(STDIN_FILENO) ? terminal : -1;
	launch->stdout_fd = terminal;
	launch->stderr_fd = isatty(STDERR_FILENO) ? terminal : -1;
}

int top_on_screen(const struct options *options)
{
	struct session_config config = run_config(options, MODE_SAMPLED);
	struct top_screen top = { 0 };
	struct session_hooks hooks = { .ctx = &top, .interval = on_interval };
	int status;
	int err;

	if (options->command && spool__new(&top.spool))
		return STATUS_FAILED;
	if (top.spool)
		divert_to(&config.launch, spool__terminal(top.spool));
	config.holders = true;
	config.bury_workers = true;
	config.whole_stacks = true;
	err = session__new(&config, &hooks, &top.session) ?: show_session(&top, options);
	status = run_status(top.session, err);
	session__free(top.session);
	spool__free(top.spool);
	return status;
}
