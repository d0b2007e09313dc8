/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of a watch share. */
#pragma once

#include "python/object.h"
#include "session/internal.h"
#include "session/watching.h"

struct explainer;

struct watching {
	struct session_driver driver;
	struct session *session;
	struct watch_config config;
	struct watch_bpf *bpf;
	struct watchpoint *watchpoint;
	struct explainer *explainer;
	struct tracee *tracee; /* that has the object, for as long as it is watched */
	struct watch_outcome outcome;
	int trial_fd;
	u64 start_ns;
	u64 dying_since_ns;
	u64 resume_ns; /* when the birth probes may go back in; 0 unless they are out */
	u64 births_since_ns;
	bool told_of_pause;
	char absence[512]; /* why the name could not be resolved at the last try */
};

/* watching.c */
/*
 * Puts the watchpoint on @object. Nothing is reported until watching__begin(), which without a
 * watchpoint takes the object to be immortal.
 */
int watching__arm(struct watching *watching, struct tracee *tracee, const struct object *object,
		  bool newborn);
void watching__disarm(struct watching *watching);
int watching__begin(struct watching *watching, struct tracee *tracee, struct reader *reader,
		    const struct object *object, const struct event *birth);

/* watch_target.c */
/* Watches the object at once if it is there, and otherwise starts to wait for it. */
int watch_target__start(struct watching *watching, struct tracee *tracee);
/* Looks for it again. @held is the birth at which a thread waits for the answer, or NULL. */
int watch_target__look(struct watching *watching, struct tracee *tracee, const struct event *held);
/* Probes the shutdown, and births too or not. */
int watch_target__probe(struct tracee *tracee, bool births);

/* watch_changes.c */
struct explainer *explainer__new(struct tracee *tracee, struct reader *reader);
void explainer__free(struct explainer *explainer);
int explainer__add_bytecode(struct explainer *explainer, const struct event *chunk);
/* Fills in all but the time. */
void explainer__explain(struct explainer *explainer, const struct event *event,
			struct refcount_change *change);
