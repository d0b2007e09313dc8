/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses the gate's pace, so that probe hits take no more than a share of the target's CPU time.
 */
#pragma once

#include "gate/resident/state.h"

/* What a process did since the last step. */
struct pace_step {
	double wall_ns;
	double cpu_ns;
	double probe_ns;     /* the part of cpu_ns that all probe hits took */
	double collector_ns; /* the part of that which no pace can thin out */
	double samples;
	double id_calls;
	double demand; /* the samples that an interval of 1 would have given */
};

struct pacer {
	double budget;
	struct pace_step recent; /* sums that fade as the process runs */
	double sample_tokens;
	double id_tokens;
	struct gate_pace pace;
};

void pacer__init(struct pacer *pacer, double budget);

/* @id_mask is the gate's, which it may have widened since the last step. */
void pacer__step(struct pacer *pacer, const struct pace_step *step, u32 id_mask);

/* Whether the collector's probes alone have been taking more than the budget. */
bool pacer__collector_too_dear(const struct pacer *pacer);
