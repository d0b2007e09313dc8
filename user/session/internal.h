/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of a session share. */
#pragma once

#include "model/id_stories.h"
#include "model/ledger.h"
#include "probe/tracer.h"
#include "session/analysis.h"
#include "session/app_code.h"
#include "session/holders.h"
#include "session/sampling.h"
#include "session/seeds.h"
#include "session/session.h"
#include "session/symbols.h"
#include "target/source.h"

/* Counters that only grow, as they stood when they were last read. */
struct meter {
	u64 cpu_ns;
	u64 hits;
	u64 handler_ns;
	u64 losses[LOSS_COUNT];
};

enum arrival {
	ARRIVAL_NEW,	 /* held before its first object */
	ARRIVAL_LATE,	 /* new, but it has run unseen for a moment */
	ARRIVAL_RUNNING, /* it was there before us */
};

/* One traced program image. */
struct tracee {
	struct session *session;
	pid_t pid;
	enum arrival arrival;
	u32 name;
	u32 version;
	struct process *process;
	struct interpreter *interpreter;
	const struct sites *sites;
	struct process_state *state; /* NULL once tracing it has ended */
	struct link *link;
	struct sampling *sampling; /* NULL in exact mode */
	struct source_reader *source;
	struct app_code app_code;
	struct symbols symbols;
	struct ledger ledger;
	struct id_stories stories;
	struct holder_state holders;
	struct seeds seeds;
	struct usage usage;
	struct meter reported;
	u32 sweep_cursor;
	bool shutting_down; /* it waits for its last reading */
	bool replaced;	    /* by an exec */
	bool read_last;
	u64 leaves_by_ns; /* while it waits on after that reading */
	bool runs_jit;
	bool app_took_ids; /* here, or before the fork that made this process */
	struct tracee *next;
};

/* Takes the place of the usual probes, for a command that has its own. */
struct session_driver {
	void *ctx;
	int (*prepare)(void *ctx); /* once the tracer is there, and before any process waits */
	int (*start)(void *ctx, struct tracee *tracee);
	int (*event)(void *ctx, struct tracee *tracee, const struct event *event);
	void (*end)(void *ctx, struct tracee *tracee);
	void (*over_budget)(void *ctx, double share);
};

struct session {
	const struct session_driver *driver; /* or NULL */
	struct session_config config;
	struct session_hooks hooks;
	struct event_base *loop;
	struct loop_source *sources;
	int signal_fd;
	int signal_to_pass;
	struct tracer *tracer;
	struct follower *follower;
	struct sampling_commons sampling;
	struct holders holders;
	struct catalog *catalog;
	u32 buffer_type;
	struct profile interval;
	struct profile total;
	u32 unknown; /* for every interval from now on */
	struct analyses analyses;
	struct table running;	/* of struct tracee_entry */
	struct tracee *ended;	/* the latest few, for their source files */
	struct tracee *latest;	/* whose event came last */
	struct process **roots; /* that the user named */
	pid_t first_pid;
	pid_t command;
	int command_status;
	bool command_finished;
	u64 missed;
	u64 start_ns;
	u64 interval_start_ns;
	u64 last_end_ns; /* when tracing of a process last ended */
	u64 budget_cpu_ns;
	u64 budget_probe_ns;
	bool shutdown_waits;
	bool started;
	bool stopping;
	int err;
};

struct tracee_entry {
	u32 serial;
	struct tracee *tracee;
};

/* session.c */
void session__begin(struct session *session);
void session__fail(struct session *session, int err);
double session__time(const struct session *session, u64 ns);

/* tracee.c */
/* Takes over @process. Silently -ENOENT if it is not Python. Only a fork has a @parent. */
int tracee__start(struct session *session, struct process *process, enum arrival arrival,
		  const struct tracee *parent);
/* Takes the last reading if that is still possible, and takes the probes out. */
void tracee__end(struct tracee *tracee);
void tracee__lose(struct tracee *tracee, enum loss loss);
struct tracee *tracee__find(const struct session *session, pid_t pid);
void tracees__free(struct session *session);

/* processes.c */
int processes__start(struct session *session);
/* Enters the children that came and went unseen as gaps. */
void processes__count_missed(struct session *session);
/* Whether it is one that the user meant, and not one of its children. */
bool processes__is_main(const struct session *session, pid_t pid);
bool processes__left(const struct session *session);
void processes__end(struct session *session);

/* events.c */
int events__take(void *session, const void *record, size_t size);
/* Drains the ring, and serves the processes that wait for their last reading. */
void events__drain(struct session *session);
void events__on_death(void *tracee, const struct tenant *tenant, const struct event *cause,
		      u32 flags, u64 time);

/* sweep.c */
/* Looks at survivors' headers, from where it last stopped, until @deadline. */
void sweep__some(struct tracee *tracee, u64 deadline);
/* Looks at all of them, for the last time. */
void sweep__last(struct tracee *tracee);
/* Lets it exit after that, as soon as this can do its children no harm. */
void sweep__let_go(struct tracee *tracee);
/* Lets a process that waits for that do so without using a CPU. */
void sweep__park(struct tracee *tracee);

/* interval.c */
struct process_info *interval__process(struct tracee *tracee);
/* What one probe hit costs the process before our program runs. */
u64 interval__trap_ns(const struct tracee *tracee);
/* Adds what the process has used and lost since the last call to the interval. */
void interval__meter(struct tracee *tracee);
void interval__close(struct session *session);
/* Stops the session if probe hits that it cannot thin out cost more than they may. */
void interval__check_budget(struct session *session);
