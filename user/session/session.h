/* SPDX-License-Identifier: BSD-2-Clause */
/* Traces a set of processes, and turns their events into profiles. */
#pragma once

#include "model/catalog.h"
#include "model/profile.h"
#include "target/follow.h"

struct session;
struct interpreter;

struct session_config {
	enum mode mode;
	const pid_t *pids;
	int pid_count;
	struct launch launch; /* no command: nothing to launch */
	bool children;
	bool ids_only;	   /* births need not be counted, even in exact mode */
	bool stay;	   /* run on when no process is left */
	bool no_total;	   /* keep none, so that memory does not grow with time */
	bool bury_workers; /* what one leaves at its end counts as dead, while others run on */
	bool whole_stacks; /* otherwise a birth's stack may end at the nearest app frame */
	bool every_event;  /* deaths too have stacks, for the event hook */
	bool values;	   /* deaths and id() calls carry the contents of str and bytes */
	bool holders;	   /* look for who holds survivors and stale ints */
	double overhead;   /* what probe hits may cost, as a share of the target's CPU time */
	double duration;   /* in seconds; 0 for no limit */
	double interval;
	const char *const *app_paths;
	int app_path_count;
};

/* A birth, death, resize or id() call, with its names resolved. */
struct traced_event {
	const struct event *raw;
	enum event_kind kind; /* one raw event can also imply another object's death */
	u32 flags;
	u32 pid;
	u32 type;  /* a name */
	u32 stack; /* 0 for an inferred death */
	u64 object;
	u64 size;
	double time;	 /* in seconds since the session's start */
	u64 lifetime_ns; /* of a death */
};

/* All are optional. A hook that returns an error ends the session with it. */
struct session_hooks {
	void *ctx;
	/* The total already includes @interval. The last one may be short. */
	int (*interval)(void *ctx, const struct profile *interval);
	int (*event)(void *ctx, const struct traced_event *event);
	/* A reuse or a collision, as it happens. */
	int (*finding)(void *ctx, const struct id_cell *finding, double time);
	/* Tracing of a Python process has begun, or with @err has been refused. */
	void (*process)(void *ctx, pid_t pid, int err);
	/* It has turned out who holds the stale int of an earlier collision. */
	int (*holder)(void *ctx, const struct id_cell *collision);
	/* The ring is empty for now: the moment to flush output. */
	int (*idle)(void *ctx);
};

int session__new(const struct session_config *config, const struct session_hooks *hooks,
		 struct session **session);
void session__free(struct session *session);

/*
 * Attaches or launches, and traces until the processes end, the duration is over, a signal asks us
 * to stop or session__stop() is called. Every probe is out when it returns.
 */
int session__run(struct session *session);
void session__stop(struct session *session);
/* In the interval hook: whether this interval is the last. */
bool session__stopping(const struct session *session);
/* Whether it is to stop, for work that keeps the loop waiting. */
bool session__is_interrupted(struct session *session);
/* Once the probes are out, lets one more signal end us at once. */
void session__allow_signals(struct session *session);

/* Whether tracing began, so that there is a summary to give even after an error. */
bool session__started(const struct session *session);

/* Waits for a launched command that is still running. Returns its exit status, or 0. */
int session__wait(struct session *session);

/* Adds a running process to a running session. */
int session__attach(struct session *session, pid_t pid);

/* For commands that have their own descriptors and timers. */
struct event_base *session__loop(struct session *session);

struct catalog *session__catalog(struct session *session);
const struct profile *session__total(const struct session *session);

/* NULL once the process has ended. */
struct interpreter *session__interpreter(struct session *session, pid_t pid);

/* A line of source as the traced process sees it, without its line end; NULL if unreadable. */
const char *session__source_line(struct session *session, u32 pid, u32 file, int line);
