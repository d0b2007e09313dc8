// SPDX-License-Identifier: BSD-2-Clause
#include "session/pacing.h"

#include "gate/cost.h"
#include "model/thin.h"
#include "util/clock.h"
#include "util/log.h"

#define CHECK_NS NS_PER_SECOND
#define CHECKS_PER_SECOND 8	   /* of all processes together: each reads hundreds of places */
#define MOST_SURVIVORS 16384	   /* each makes a millionth of all births take the slow path */
#define BIRTHS_WITH_DEATHS 5000000 /* in ids mode: a short program gets the fullest stories */
#define TAPER_SAMPLES 2048	   /* of all processes together, for each halving of the rate */
#define COLLECTOR_HANDLER_NS 700
#define DEATH_PLACE_BUDGET 0.01 /* in ids mode, for the stacks of deaths */

void pacing__init(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	struct session *session = tracee->session;

	pacer__init(&sampling->pacer,
		    samples(tracee) ? session->config.overhead : DEATH_PLACE_BUDGET);
	sampling->in_allowance =
		session->sampling.allowance > 0 && tracee->arrival != ARRIVAL_RUNNING;
	sampling->tapering = sampling->in_allowance && samples(tracee);
	sampling->thin_above = MOST_SURVIVORS;
	sampling->random[0] = (unsigned short)tracee->pid;
	tracee->state->may_stall = sampling->in_allowance;
}

/*
 * After the allowance the gate slows down by itself, in long steps. A plunge would leave a program
 * of a few million births with a handful of samples for most of them.
 */
struct gate_pace pacing__pace(const struct tracee *tracee)
{
	const struct sampling *sampling = tracee->sampling;
	const struct gate_pace *own = &sampling->reading.pace;
	s32 allowance = (s32)tracee->session->sampling.allowance;
	s32 step = sampling->tapering ? (s32)(TAPER_SAMPLES / tracee->session->running.count) : 0;
	struct gate_pace pace = sampling->pacer.pace;

	if (sampling->in_allowance) {
		pace = (struct gate_pace){ .interval = 1,
					   .credit = allowance,
					   .id_credit = allowance };
	} else if (sampling->tapering) {
		pace.interval = own->interval;
		pace.credit = own->credit < step ? own->credit : step;
	}
	pace.step = step;
	return pace;
}

static struct progress read_progress(struct tracee *tracee)
{
	u64 cpu_ns = 0;

	/* The clock of a process that has just ended reads 0. */
	process__cpu_time(tracee->process, &cpu_ns);
	if (cpu_ns < tracee->sampling->paced.cpu_ns)
		cpu_ns = tracee->sampling->paced.cpu_ns;
	return (struct progress){ tracee->sampling->reading, now_ns(), cpu_ns, tracee->state->hits,
				  tracee->state->handler_ns };
}

static struct pace_step step_between(const struct tracee *tracee, const struct progress *before,
				     const struct progress *now)
{
	const struct gate_counters *old = &before->reading.counters, *new = &now->reading.counters;
	double trap_ns = (double)interval__trap_ns(tracee);
	double hits = (double)(now->hits - before->hits);
	double collector_hits = hits - (double)(new->traps - old->traps);

	return (struct pace_step){
		.wall_ns = (double)(now->wall_ns - before->wall_ns),
		.cpu_ns = (double)(now->cpu_ns - before->cpu_ns),
		.probe_ns = hits * trap_ns + (double)(now->handler_ns - before->handler_ns),
		.collector_ns =
			collector_hits > 0 ? collector_hits * (trap_ns + COLLECTOR_HANDLER_NS) : 0,
		.samples = (double)(new->samples - old->samples),
		.id_calls = samples(tracee) ? (double)(new->id_calls - old->id_calls) : 0,
		.demand = (double)(now->reading.births - before->reading.births +
				   new->buffer_demand - old->buffer_demand),
	};
}

/* The events of the allowance say nothing about later ones, which find the caches cold. */
static void spend_allowance(struct tracee *tracee, struct pace_step *step)
{
	struct sampling *sampling = tracee->sampling;
	s64 *allowance = &tracee->session->sampling.allowance;

	*allowance -= (s64)(step->samples + step->id_calls);
	sampling->in_allowance = *allowance > 0;
	tracee->state->may_stall = sampling->in_allowance || !samples(tracee);
	step->cpu_ns -= step->probe_ns < step->cpu_ns ? step->probe_ns : step->cpu_ns;
	step->probe_ns = step->collector_ns = step->samples = step->id_calls = 0;
}

static void drop_collector(struct tracee *tracee)
{
	if (!(tracee->session->unknown & UNKNOWN_GC))
		log_note(
			"process %d collects garbage too often to follow within --overhead, so collections are no longer counted",
			tracee->pid);
	tracee->session->unknown |= UNKNOWN_GC;
	link__close(tracee->sampling->collector);
	tracee->sampling->collector = NULL;
}

static void set_pace(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	struct progress now = read_progress(tracee);
	struct pace_step step = step_between(tracee, &sampling->paced, &now);
	struct gate_pace pace;

	sampling->paced = now;
	if (sampling->in_allowance)
		spend_allowance(tracee, &step);
	pacer__step(&sampling->pacer, &step, now.reading.pace.id_mask);
	if (!sampling->in_allowance && now.reading.pace.interval >= sampling->pacer.pace.interval)
		sampling->tapering = false;
	pace = pacing__pace(tracee);
	/* Samples come first. An address that is watched for its id may stay so for good. */
	if (now.reading.counters.watched >
	    gate__capacity(sampling->gate) + tracee->ledger.tenants.count)
		pace.id_mask = ~0U;
	if (!samples(tracee))
		pace.id_mask = 0;
	gate__set_pace(sampling->gate, &pace);
	if (sampling->collector && pacer__collector_too_dear(&sampling->pacer))
		drop_collector(tracee);
}

static void thin_survivors(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	const struct table *tenants = &tracee->ledger.tenants;

	if (sampling->in_allowance || tenants->count <= sampling->thin_above)
		return;
	if (ledger__thin(&tracee->ledger, MOST_SURVIVORS * 3 / 4, sampling->random))
		tracee__lose(tracee, LOSS_NO_MEMORY);
	sampling->thin_above = tenants->count + MOST_SURVIVORS / 4;
}

static bool take_reading(struct sampling *sampling)
{
	struct gate_reading reading;

	if (sampling->stage != RUNNING || gate__read(sampling->gate, &reading))
		return false;
	/* The clock is two words, and may be caught between their updates. */
	if (reading.births < sampling->reading.births)
		reading.births = sampling->reading.births;
	sampling->reading = reading;
	return true;
}

void pacing__start(struct tracee *tracee)
{
	gate__notice_parallelism(tracee->sampling->gate);
	tracee->sampling->paced = read_progress(tracee);
	tracee->sampling->checked_ns = now_ns();
}

void pacing__tick(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;

	if (sampling->stage == BROKEN)
		tracee__lose(tracee, LOSS_GAP);
	if (!tracee->state->active || !take_reading(sampling))
		return;
	gate__notice_parallelism(sampling->gate);
	set_pace(tracee);
	if (!sampling->collector && sampling->reading.births > BIRTHS_WITH_DEATHS)
		gate__ignore_deaths(sampling->gate);
	thin_survivors(tracee);
	gate__send_mail(sampling->gate, &sampling->reading);
	if (now_ns() - sampling->checked_ns <
	    CHECK_NS * (1 + tracee->session->running.count / CHECKS_PER_SECOND))
		return;
	sampling->checked_ns = now_ns();
	if (!gate__mend(sampling->gate))
		tracee__lose(tracee, LOSS_GAP);
}

void sampling__meter(struct tracee *tracee, struct process_info *process, u64 cpu_ns, u64 probe_ns)
{
	struct sampling *sampling = tracee->sampling;
	const struct gate_counters *now = &sampling->reading.counters;
	const struct gate_counters *before = &sampling->metered.counters;
	u32 *unknown = &tracee->session->interval.unknown;

	if (!tracee->state->released)
		take_reading(sampling);
	process->waiting = sampling->stage <= WAITING;
	process->gate_ns += estimate_gate_cost(sampling->reading.births - sampling->metered.births,
					       cpu_ns, probe_ns, gate__is_lean(sampling->gate));
	process->losses[LOSS_WATCH_SET_FULL] += now->overflows - before->overflows;
	if (now->ids_skipped)
		*unknown |= UNKNOWN_ID_TOTALS;
	if (now->blind != before->blind)
		*unknown |= UNKNOWN_BYTES | UNKNOWN_FREELIST;
	sampling->metered = sampling->reading;
}

void sampling__on_dropped(void *ctx, const struct tenant *tenant)
{
	const struct tracee *tracee = ctx;

	if (tracee->sampling)
		gate__forget(tracee->sampling->gate, tenant->address, tenant->buffer,
			     tenant->clock);
}
