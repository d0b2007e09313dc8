/* SPDX-License-Identifier: BSD-2-Clause */
/* libevent, kept apart because its struct event is not ours. */
#pragma once

struct event_base;
struct loop_source; /* a list, for loop__free() */

typedef void (*loop_fn)(void *ctx);

struct event_base *loop__new(void);
void loop__free(struct event_base *loop, struct loop_source *sources);

void loop__run(struct event_base *loop);
void loop__break(struct event_base *loop);

int loop__every(struct event_base *loop, struct loop_source **sources, double seconds, loop_fn fn,
		void *ctx);
int loop__on_readable(struct event_base *loop, struct loop_source **sources, int fd, loop_fn fn,
		      void *ctx);

/* Only when @fd's writer asks for it, not for as long as there is something to read. */
int loop__on_wakeup(struct event_base *loop, struct loop_source **sources, int fd, loop_fn fn,
		    void *ctx);
