/* SPDX-License-Identifier: BSD-2-Clause */
#include "session/loop.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>

#include "util/log.h"

struct loop_source {
	struct event *event;
	loop_fn fn;
	void *ctx;
	struct loop_source *next;
};

struct event_base *loop__new(void)
{
	struct event_config *config = event_config_new();
	struct event_base *loop;

	if (!config)
		return NULL;
	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER |
					      EVENT_BASE_FLAG_NO_CACHE_TIME |
					      EVENT_BASE_FLAG_IGNORE_ENV);
	loop = event_base_new_with_config(config);
	event_config_free(config);
	return loop;
}

void loop__free(struct event_base *loop, struct loop_source *sources)
{
	while (sources) {
		struct loop_source *next = sources->next;

		event_free(sources->event);
		free(sources);
		sources = next;
	}
	if (loop)
		event_base_free(loop);
}

void loop__run(struct event_base *loop)
{
	event_base_dispatch(loop);
}

void loop__break(struct event_base *loop)
{
	event_base_loopbreak(loop);
}

static void call(evutil_socket_t fd, short what, void *ctx)
{
	const struct loop_source *source = ctx;

	(void)fd;
	(void)what;
	source->fn(source->ctx);
}

static int add(struct event_base *loop, struct loop_source **sources, int fd, short what,
	       const struct timeval *period, loop_fn fn, void *ctx)
{
	struct loop_source *source = malloc(sizeof(*source));
	struct event *event = source ? event_new(loop, fd, what | EV_PERSIST, call, source) : NULL;

	if (!event) {
		free(source);
		return log_fail(-ENOMEM, "out of memory");
	}
	*source = (struct loop_source){ event, fn, ctx, *sources };
	*sources = source;
	return event_add(event, period) ? log_fail(-EIO, "cannot set up the event loop: %m") : 0;
}

int loop__every(struct event_base *loop, struct loop_source **sources, double seconds, loop_fn fn,
		void *ctx)
{
	struct timeval period = { .tv_sec = (time_t)seconds };

	period.tv_usec = (suseconds_t)((seconds - (double)period.tv_sec) * 1e6);
	return add(loop, sources, -1, 0, &period, fn, ctx);
}

int loop__on_readable(struct event_base *loop, struct loop_source **sources, int fd, loop_fn fn,
		      void *ctx)
{
	return add(loop, sources, fd, EV_READ, NULL, fn, ctx);
}

int loop__on_wakeup(struct event_base *loop, struct loop_source **sources, int fd, loop_fn fn,
		    void *ctx)
{
	return add(loop, sources, fd, EV_READ | EV_ET, NULL, fn, ctx);
}
