// SPDX-License-Identifier: BSD-2-Clause
#include "gate/pacer.h"

#include <math.h>

/* Of the target's own CPU time. Long enough to span its phases, which keeps the weights even. */
#define MEMORY_NS 1.5e9
#define GUESSED_EVENT_NS 8000.0
#define GUESS_WEIGHT 20 /* events */
/* Before the program has run, a guess. It must last through a wait, or a burst would find it at 1.
 */
#define GUESSED_CPU_NS 1e7
#define GUESSED_WALL_NS 2e8
#define GUESSED_DEMAND 2e4

/* Shares of the budget. A busy program yields plenty of samples long before it is spent. */
#define USUAL_SHARE 0.2
#define LARGEST_SHARE 0.8
#define SMALLEST_SHARE 0.15
#define ID_SHARE 0.1
#define WANTED_SAMPLES_PER_NS 100e-9 /* of the clock: what more than the usual share may go to */

#define SAVINGS_NS 0.25e9 /* the budget of this much CPU time can be saved up for a burst */
#define FIRST_TOKENS 100
#define IDS_TO_WIDEN 8

void pacer__init(struct pacer *pacer, double budget)
{
	*pacer = (struct pacer){
		.budget = budget,
		.sample_tokens = FIRST_TOKENS,
		.id_tokens = FIRST_TOKENS,
		.recent = { .wall_ns = GUESSED_WALL_NS,
			    .cpu_ns = GUESSED_CPU_NS,
			    .demand = GUESSED_DEMAND },
	};
	pacer__step(pacer, &(struct pace_step){ 0 }, 0);
}

static double own_ns(const struct pace_step *step)
{
	return fmax(step->cpu_ns - step->probe_ns, step->cpu_ns / 100);
}

static void remember(struct pace_step *recent, const struct pace_step *step)
{
	double kept = exp(-own_ns(step) / MEMORY_NS);

	recent->wall_ns = recent->wall_ns * kept + step->wall_ns;
	recent->cpu_ns = recent->cpu_ns * kept + step->cpu_ns;
	recent->probe_ns = recent->probe_ns * kept + step->probe_ns;
	recent->collector_ns = recent->collector_ns * kept + step->collector_ns;
	recent->samples = recent->samples * kept + step->samples;
	recent->id_calls = recent->id_calls * kept + step->id_calls;
	recent->demand = recent->demand * kept + step->demand;
}

/* The cost of a sample or an id() call, with the traps that follow from it. */
static double event_ns(const struct pace_step *recent)
{
	return (fmax(recent->probe_ns - recent->collector_ns, 0) +
		GUESS_WEIGHT * GUESSED_EVENT_NS) /
	       (recent->samples + recent->id_calls + GUESS_WEIGHT);
}

static double refill(double tokens, double spent, double per_ns, double ns)
{
	double most = fmax(per_ns * SAVINGS_NS, FIRST_TOKENS);

	return fmax(fmin(tokens - spent + per_ns * ns, most), -most);
}

static s32 credit_of(double tokens)
{
	return (s32)fmin(fmax(tokens, 1), 1e9);
}

static u32 next_id_mask(u32 mask, double tokens)
{
	if (tokens < 0)
		return mask << 1 | 1;
	return tokens >= IDS_TO_WIDEN ? mask >> 1 : mask;
}

void pacer__step(struct pacer *pacer, const struct pace_step *step, u32 id_mask)
{
	struct pace_step *recent = &pacer->recent;
	double own, cost, most, share, interval;

	remember(recent, step);
	own = own_ns(recent);
	cost = event_ns(recent);
	most = fmax(pacer->budget * LARGEST_SHARE - recent->collector_ns / own,
		    pacer->budget * SMALLEST_SHARE);
	share = fmin(most, fmax(pacer->budget * USUAL_SHARE,
				WANTED_SAMPLES_PER_NS * recent->wall_ns * cost / own));

	pacer->sample_tokens =
		refill(pacer->sample_tokens, step->samples, most / cost, own_ns(step));
	pacer->id_tokens = refill(pacer->id_tokens, step->id_calls, pacer->budget * ID_SHARE / cost,
				  own_ns(step));
	interval = recent->demand * cost / (own * share) * (pacer->sample_tokens < 0 ? 2 : 1);
	pacer->pace = (struct gate_pace){
		.interval = (u32)fmin(fmax(round(interval), 1), GATE_MAX_INTERVAL),
		.credit = credit_of(pacer->sample_tokens),
		.id_mask = next_id_mask(id_mask, pacer->id_tokens),
		.id_credit = credit_of(pacer->id_tokens),
	};
}

bool pacer__collector_too_dear(const struct pacer *pacer)
{
	double own = own_ns(&pacer->recent);

	return own > MEMORY_NS / 2 && pacer->recent.collector_ns > own * pacer->budget;
}
