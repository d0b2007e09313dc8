// SPDX-License-Identifier: BSD-2-Clause
#include "session/sampling.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "gate/gate.h"
#include "gate/pacer.h"
#include "model/thin.h"
#include "session/internal.h"
#include "session/loop.h"
#include "util/clock.h"
#include "util/log.h"

#define TICK_SECONDS 0.1
#define CHECK_NS NS_PER_SECOND
#define CHECKS_PER_SECOND 8	   /* of all processes together: each reads hundreds of places */
#define START_UP_ALLOWANCE 400000  /* samples and id() calls: a second or two of slowness, once */
#define MOST_SURVIVORS 16384	   /* each makes a millionth of all births take the slow path */
#define DEATH_PLACE_BUDGET 0.01	   /* in ids mode, for the stacks of deaths */
#define BIRTHS_WITH_DEATHS 5000000 /* in ids mode: a short program gets the fullest stories */
#define COLLECTOR_HANDLER_NS 700
#define FIRST_BIRTH_US 1000

struct sampling {
	struct gate *gate;
	const struct gate_plan *plan;
	struct link *collector;
	struct pacer pacer;
	enum {
		WAITING,
		RUNNING,
		BROKEN
	} stage;
	bool in_allowance;
	bool has_subinterpreters;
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

static bool samples(const struct tracee *tracee)
{
	return tracee->session->config.mode == MODE_SAMPLED;
}

static int find_plan(struct tracee *tracee)
{
	const struct interpreter *interpreter = tracee->interpreter;
	struct file_identity file = { interpreter->device, interpreter->inode };
	struct analysis *analysis = table__find(&tracee->session->analyses, &file);
	int err = analysis->plan ? 0
				 : gate_plan__new(interpreter->binary, &interpreter->layout,
						  tracee->sites, &analysis->plan);

	tracee->sampling->plan = analysis->plan;
	return err;
}

/* Probes the sites whose kinds are in the bit set @kinds, and @extra if there is one. */
static int attach_kinds(struct tracee *tracee, u32 kinds, const struct site *extra,
			struct link **link)
{
	const struct sites *sites = tracee->sites;
	struct site *chosen = calloc(sites->count + 1, sizeof(*chosen));
	size_t count = 0;
	int err = 0;

	if (!chosen)
		return log_fail(-ENOMEM, "out of memory");
	for (size_t i = 0; i < sites->count; i++)
		if (kinds & 1U << sites->list[i].meaning.kind)
			chosen[count++] = sites->list[i];
	if (extra)
		chosen[count++] = *extra;
	if (count)
		err = tracer__attach(tracee->session->tracer, tracee->state, tracee->interpreter,
				     chosen, count, link);
	free(chosen);
	return err;
}

static int attach_probes(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	struct site trap = { .address = sampling->plan->trap, .meaning.kind = SITE_GATE };
	int err = attach_kinds(tracee, 1U << SITE_SHUTDOWN, &trap, &tracee->link);

	if (err || !samples(tracee))
		return err;
	/* Other threads run through a collection there, so a look before and after proves nothing.
	 */
	if (tracee->interpreter->layout.free_threaded)
		tracee->session->unknown |= UNKNOWN_GC;
	return attach_kinds(tracee, 1U << SITE_GC_START | 1U << SITE_GC_MARKED | 1U << SITE_GC_END,
			    NULL, &sampling->collector);
}

static struct gate_pace allowed_pace(const struct tracee *tracee)
{
	s32 allowance = (s32)tracee->session->sampling.allowance;

	if (!tracee->sampling->in_allowance)
		return tracee->sampling->pacer.pace;
	return (struct gate_pace){ .interval = 1, .credit = allowance, .id_credit = allowance };
}

static struct progress read_progress(struct tracee *tracee)
{
	struct usage usage = { .cpu_ns = tracee->sampling->paced.cpu_ns };

	process__usage(tracee->process, &usage);
	return (struct progress){ tracee->sampling->reading, now_ns(), usage.cpu_ns,
				  tracee->state->hits, tracee->state->handler_ns };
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
	pace = allowed_pace(tracee);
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

/* From 3.12 each interpreter may have a GIL of its own, and their births race in the gate. */
static void notice_subinterpreters(struct tracee *tracee)
{
	const struct interpreter *python = tracee->interpreter;
	u64 first = 0, second = 0;

	if (tracee->sampling->has_subinterpreters || python->layout.minor < 12 ||
	    python->layout.free_threaded ||
	    process__read(tracee->process,
			  tracee->state->runtime + python->shapes.runtime_interpreters, &first,
			  sizeof(first)) ||
	    process__read(tracee->process, first + python->shapes.interpreter_next, &second,
			  sizeof(second)) ||
	    !second)
		return;
	tracee->sampling->has_subinterpreters = true;
	tracee__lose(tracee, LOSS_GAP);
	log_note(
		"process %d has subinterpreters; the gate misses births while they run in parallel, so use --exact",
		tracee->pid);
}

static void tick(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;

	if (sampling->stage == BROKEN)
		tracee__lose(tracee, LOSS_GAP);
	if (!tracee->state->active || !take_reading(sampling))
		return;
	notice_subinterpreters(tracee);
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

static void on_tick(void *ctx)
{
	struct session *session = ctx;
	const struct tracee_entry *entry;

	sampling__poll(session);
	table__for_each(&session->running, entry)
		tick(entry->tracee);
}

static int poll_gate(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	int result = gate__poll(sampling->gate);

	if (result <= 0)
		return result;
	sampling->stage = RUNNING;
	sampling->paced = read_progress(tracee);
	sampling->checked_ns = now_ns();
	if (gate__came_late(sampling->gate))
		tracee__lose(tracee, LOSS_GAP);
	if (samples(tracee) && !gate__sees_allocators(sampling->gate)) {
		log_note(
			"process %d has a debug or foreign allocator, so bytes and freelist hits are unknown, and a resize counts as a birth",
			tracee->pid);
		tracee->session->unknown |= UNKNOWN_BYTES | UNKNOWN_FREELIST | UNKNOWN_BUFFERS;
	}
	return 0;
}

void sampling__poll(struct session *session)
{
	const struct tracee_entry *entry;

	session->sampling.mapped = false;
	table__for_each(&session->running, entry) {
		struct sampling *sampling = entry->tracee->sampling;
		int err = sampling && sampling->stage == WAITING ? poll_gate(entry->tracee) : 0;

		if (!err || err == -ESRCH)
			continue;
		sampling->stage = BROKEN;
		gate__remove(sampling->gate);
		if (session->running.count == 1 && !session->config.stay)
			session__fail(session, err);
	}
}

static int start_ticking(struct session *session)
{
	if (session->sampling.ticking)
		return 0;
	session->sampling = (struct sampling_commons){
		.allowance = session->config.launch.command ? START_UP_ALLOWANCE : 0,
		.clean = { .item_size = sizeof(pid_t), .key_size = sizeof(pid_t) },
		.ticking = true,
	};
	return loop__every(session->loop, &session->sources, TICK_SECONDS, on_tick, session);
}

static int open_gate(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	int err;

	if (!process__writable(tracee->process))
		return log_fail(-EACCES,
				"no permission to write to process %d; run with sudo, "
				"add CAP_DAC_OVERRIDE, or use --exact",
				tracee->pid);
	err = gate__open(tracee->interpreter, sampling->plan, &sampling->gate);
	if (err == -EBUSY)
		return log_fail(err, "another objsnoop is tracing process %d; end that one first",
				tracee->pid);
	return err;
}

/* A busy process runs on while its gate goes in. An idle one would lose the start of its work. */
static int start_gate(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	struct gate_config config = {
		.mode = samples(tracee) ? GATE_SAMPLING : GATE_IDS,
		.pace = allowed_pace(tracee),
		.roomy = sampling->in_allowance || !samples(tracee),
		.deaths = samples(tracee)
				  ? layout__collects_in_increments(&tracee->interpreter->layout)
				  : sampling->in_allowance,
		.watches = tracee->seeds.watches,
		.watch_count = tracee->seeds.count,
		.held = tracee->arrival == ARRIVAL_NEW,
	};
	int err;

	__atomic_store_n(&tracee->state->active, true, __ATOMIC_RELEASE);
	err = gate__start(sampling->gate, &config) ?: poll_gate(tracee);
	if (err || config.held || sampling->stage == RUNNING)
		return err;
	usleep(FIRST_BIRTH_US);
	err = poll_gate(tracee);
	return err || sampling->stage == RUNNING ? err : gate__await_birth(sampling->gate);
}

int sampling__start(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct sampling *sampling = calloc(1, sizeof(*sampling));
	int err = sampling ? start_ticking(session) : log_fail(-ENOMEM, "out of memory");

	tracee->sampling = sampling;
	if (err)
		return err;
	pacer__init(&sampling->pacer,
		    samples(tracee) ? session->config.overhead : DEATH_PLACE_BUDGET);
	sampling->in_allowance =
		session->sampling.allowance > 0 && tracee->arrival != ARRIVAL_RUNNING;
	sampling->thin_above = MOST_SURVIVORS;
	sampling->random[0] = (unsigned short)tracee->pid;
	tracee->state->may_stall = sampling->in_allowance;
	return find_plan(tracee) ?: open_gate(tracee) ?: attach_probes(tracee) ?: start_gate(tracee);
}

void sampling__meter(struct tracee *tracee, struct process_info *process)
{
	struct sampling *sampling = tracee->sampling;
	const struct gate_counters *now = &sampling->reading.counters;
	const struct gate_counters *before = &sampling->metered.counters;
	u32 *unknown = &tracee->session->interval.unknown;

	if (!tracee->state->released)
		take_reading(sampling);
	process->waiting = sampling->stage == WAITING;
	process->gate_ns +=
		gate__cost_ns(sampling->gate, sampling->reading.births - sampling->metered.births);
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

/* Another objsnoop's gate stays, as does a process that has moved on to another program. */
static void remove_inherited(const struct tracee *parent, struct process *child)
{
	struct interpreter *interpreter;
	struct gate *gate;

	if (interpreter__find(child, &interpreter))
		return;
	if (interpreter->inode == parent->interpreter->inode &&
	    interpreter->bias == parent->interpreter->bias &&
	    !gate__open(interpreter, parent->sampling->plan, &gate)) {
		gate__remove(gate);
		gate__close(gate);
	}
	interpreter__free(interpreter);
}

void sampling__disinherit(const struct tracee *parent, struct process *child)
{
	if (!parent->sampling)
		return;
	link__disinherit(parent->sampling->collector, child);
	remove_inherited(parent, child);
}

/* A child forked in the last moments has the gate too, and we will not hear of it any more. */
static void clean_descendants(struct tracee *tracee)
{
	struct table *clean = &tracee->session->sampling.clean;
	pid_t *pids = NULL;
	int count = list_descendants(tracee->pid, &pids);

	table__get(clean, &tracee->pid);
	for (int i = 0; i < count; i++) {
		struct process *child;

		if (table__find(clean, &pids[i]) || tracee__find(tracee->session, pids[i]) ||
		    process__try_open(pids[i], &child))
			continue;
		remove_inherited(tracee, child);
		process__close(child);
	}
	free(pids);
}

void sampling__end(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;

	if (!sampling)
		return;
	if (sampling->gate) {
		gate__remove(sampling->gate);
		if (tracee->session->stopping)
			clean_descendants(tracee);
	}
	gate__close(sampling->gate);
	link__close(sampling->collector);
	free(sampling);
	tracee->sampling = NULL;
}
