/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The gate of one process, from outside: a little code in the target that counts births and calls a
 * probed instruction only for those that matter. No thread is stopped to put it in or take it out.
 */
#pragma once

#include "gate/resident/state.h"
#include "python/interpreter.h"
#include "sites/gate_plan.h"

struct gate;

struct gate_config {
	enum gate_mode mode;
	struct gate_pace pace;
	bool roomy;  /* a larger watched set, for up to 8 MB of the target's memory */
	bool deaths; /* from 3.13, see where objects die whose id was taken; it doubles the cost */
	bool held;   /* the process has not started on Python yet, and is to wait for the gate */
	const u64 *watches; /* entries for the watched set; borrowed until the gate runs */
	size_t watch_count;
};

struct gate_reading {
	struct gate_counters counters;
	struct gate_pace pace;
	u64 births;
};

enum gate_remains {
	REMAINS_NONE,
	REMAINS_INERT,	/* pages that nothing leads to */
	REMAINS_ACTIVE, /* births still pass through the gate */
};

/* Silently -EBUSY if another objsnoop has the process. Writes nothing. */
int gate__open(struct interpreter *interpreter, const struct gate_plan *plan, struct gate **gate);
/* Leaves the target as it is. */
void gate__close(struct gate *gate);

/* The plan's trap must be probed first. Reuses what an earlier gate or a parent has left. */
int gate__start(struct gate *gate, const struct gate_config *config);
/* Returns 1 once the gate runs, and 0 while it waits for the target's next birth. */
int gate__poll(struct gate *gate);
/* Makes the next birth wait a moment for the gate, so that nothing after it is missed. */
int gate__await_birth(struct gate *gate);
/* Takes out all that has an effect, whoever put it in. */
int gate__remove(struct gate *gate);

int gate__remains(struct gate *gate);

/* These need a running gate. */
int gate__read(struct gate *gate, struct gate_reading *reading);
int gate__set_pace(struct gate *gate, const struct gate_pace *pace);
/* Gives each thread its own countdown, if objects can now be born in parallel. */
int gate__notice_parallelism(struct gate *gate);
int gate__ignore_deaths(struct gate *gate);
/* Whether every birth still reaches it. If not, it tries to see to that. */
bool gate__mend(struct gate *gate);
/* Whether a thread that was to wait for the gate went on without it. */
bool gate__came_late(const struct gate *gate);
/* Otherwise the hooks on the small-object allocators are in all the time. */
bool gate__is_lean(const struct gate *gate);
bool gate__sees_allocators(const struct gate *gate);
u32 gate__capacity(const struct gate *gate);

/* Ends the watch on a sample, at the next gate__send_mail(). */
void gate__forget(struct gate *gate, u64 address, bool buffer, u64 birth_clock);
int gate__send_mail(struct gate *gate, const struct gate_reading *reading);
