/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the gate in a session's processes: every mode but the exact one. */
#pragma once

#include "model/ledger.h"

struct process;
struct sampling;
struct session;
struct tracee;

/* The part that a session's processes share. */
struct sampling_commons {
	s64 allowance; /* events that launched programs may still have unsampled */
	struct table
		clean; /* of pid_t: processes that the gate is out of, while the session ends */
	bool ticking;
	bool mapped; /* some process has mapped its gate's pages */
};

/* On failure, call sampling__end() all the same. */
int sampling__start(struct tracee *tracee);
/* Takes the gate out. */
void sampling__end(struct tracee *tracee);

/* Completes the gates whose pages have come. */
void sampling__poll(struct session *session);

/* Adds what only the gate knows to the interval, for a span that took these times. */
void sampling__meter(struct tracee *tracee, struct process_info *process, u64 cpu_ns, u64 probe_ns);

/* Takes the gate out of a forked child that is not going to be traced. */
void sampling__disinherit(const struct tracee *parent, struct process *child);

void sampling__on_dropped(void *tracee, const struct tenant *tenant);
