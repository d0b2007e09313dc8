/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks after a gate that runs: its pace, its watched set, its patches and its counters. */
#pragma once

#include "gate/gate.h"
#include "gate/pacer.h"
#include "session/internal.h"

struct sampling {
	struct gate *gate;
	const struct gate_plan *plan;
	struct link *collector;
	struct pacer pacer;
	enum {
		OPENING,
		WAITING, /* for a birth to map its pages */
		RUNNING,
		BROKEN
	} stage;
	bool in_allowance;
	bool tapering;		     /* from the allowance down to the pacer's rate */
	struct gate_reading reading; /* the latest */
	struct gate_reading metered;
	struct progress {
		struct gate_reading reading;
		u64 wall_ns;
		u64 cpu_ns;
		u64 hits;
		u64 handler_ns;
	} paced;
	u64 checked_ns;
	u32 thin_above;
	unsigned short random[3];
};

static inline bool samples(const struct tracee *tracee)
{
	return tracee->session->config.mode == MODE_SAMPLED;
}

void pacing__init(struct tracee *tracee);
struct gate_pace pacing__pace(const struct tracee *tracee);

/* Call when the gate starts to run, and the other several times a second. */
void pacing__start(struct tracee *tracee);
void pacing__tick(struct tracee *tracee);
