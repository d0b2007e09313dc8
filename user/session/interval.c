/* SPDX-License-Identifier: BSD-2-Clause */
/* Closes intervals, and accounts for what tracing costs. */
#include <errno.h>

#include "session/internal.h"
#include "util/clock.h"
#include "util/log.h"

#define SWEEP_SHARE 0.1 /* of our own time */
#define LEAST_SWEEP_NS (NS_PER_SECOND / 100)
#define COLD_TRAP_FACTOR 2 /* the gate's traps are too far apart to keep the caches warm */
#define ENOUGH_TIMED_TRAPS 32
#define BUDGET_WINDOW_CPU_NS (NS_PER_SECOND / 4)

struct process_info *interval__process(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct process_info *process = table__get(&session->interval.processes, &tracee->pid);

	if (process) {
		process->name = tracee->name;
		process->version = tracee->version;
	}
	return process;
}

static struct meter read_meter(struct tracee *tracee)
{
	const struct process_state *state = tracee->state;
	struct meter meter = { .hits = state->hits,
			       .handler_ns = state->handler_ns + state->stall_ns };
	struct usage usage;

	/* What a process uses once we have let it go is none of ours. */
	if (!tracee->state->released && !process__usage(tracee->process, &usage) && usage.rss)
		tracee->usage = usage;
	meter.cpu_ns = tracee->usage.cpu_ns;
	for (int i = 0; i < LOSS_COUNT; i++)
		meter.losses[i] = state->losses[i];
	meter.losses[LOSS_NO_MEMORY] += tracee->ledger.lost;
	meter.losses[LOSS_STACK_BROKEN] += tracee->symbols.unknown_frames;
	return meter;
}

/* A trap costs more in the target than on ourselves, at rest and with warm caches. */
u64 interval__trap_ns(const struct tracee *tracee)
{
	u64 timed = tracee->state->timed_traps;

	if (tracee->sampling)
		return tracer__trap_ns(tracee->session->tracer) * COLD_TRAP_FACTOR;
	return timed >= ENOUGH_TIMED_TRAPS ? tracee->state->timed_trap_ns / timed
					   : tracer__trap_ns(tracee->session->tracer);
}

void interval__meter(struct tracee *tracee)
{
	struct process_info *process = interval__process(tracee);
	struct meter now = read_meter(tracee), *before = &tracee->reported;
	u64 probe_ns = (now.hits - before->hits) * interval__trap_ns(tracee) + now.handler_ns -
		       before->handler_ns;
	struct session *session = tracee->session;

	if (!process)
		return;
	if (tracee->state->sees_all_births && !tracee->state->sees_buffers)
		session->unknown |= UNKNOWN_BUFFERS;
	if (tracee->sampling)
		sampling__meter(tracee, process, now.cpu_ns - before->cpu_ns, probe_ns);
	process->running = tracee->state->active;
	process->rss = tracee->usage.rss;
	process->cpu_ns += now.cpu_ns - before->cpu_ns;
	process->probe_ns += probe_ns;
	for (int i = 0; i < LOSS_COUNT; i++)
		process->losses[i] += now.losses[i] - before->losses[i];
	session->budget_cpu_ns += now.cpu_ns - before->cpu_ns;
	session->budget_probe_ns += probe_ns;
	*before = now;
}

static void sweep_all(struct session *session)
{
	u64 share = (u64)(session->config.interval * SWEEP_SHARE * NS_PER_SECOND) + LEAST_SWEEP_NS;
	const struct tracee_entry *entry;

	table__for_each(&session->running, entry)
		sweep__some(entry->tracee, now_ns() + share / session->running.count);
}

void interval__close(struct session *session)
{
	struct profile *interval = &session->interval;
	const struct tracee_entry *entry;
	u64 now;

	events__drain(session);
	sweep_all(session);
	events__drain(session);
	table__for_each(&session->running, entry)
		interval__meter(entry->tracee);
	now = now_ns();
	interval->unknown |= session->unknown;
	interval->seconds = (double)(now - session->interval_start_ns) / NS_PER_SECOND;
	interval->start = (double)clock_ns(CLOCK_REALTIME) / NS_PER_SECOND - interval->seconds;
	/* Taking the probes out can take seconds, which must not dilute the rates. */
	if (session->stopping && !session->running.count &&
	    session->last_end_ns > session->interval_start_ns)
		interval->seconds -= (double)(now - session->last_end_ns) / NS_PER_SECOND;
	session->interval_start_ns = now;
	profile__keep_named_holders(interval, &session->total, session->catalog);
	if (!session->config.no_total && profile__add(&session->total, interval))
		session__fail(session, log_fail(-ENOMEM, "out of memory"));
	if (session->hooks.interval && !session->err)
		session__fail(session, session->hooks.interval(session->hooks.ctx, interval));
	profile__clear(interval);
}

void interval__check_budget(struct session *session)
{
	const struct tracee_entry *entry;
	double share;

	table__for_each(&session->running, entry)
		interval__meter(entry->tracee);
	if (session->budget_cpu_ns < BUDGET_WINDOW_CPU_NS)
		return;
	share = (double)session->budget_probe_ns / (double)session->budget_cpu_ns;
	session->budget_probe_ns = session->budget_cpu_ns = 0;
	if (share <= session->config.overhead)
		return;
	if (session->driver) {
		session->driver->over_budget(session->driver->ctx, share);
		return;
	}
	log_note(
		"stopped: tracing took %.0f%% of the target's CPU time and may take %g%%; raise --overhead to go on",
		share * 100, session->config.overhead * 100);
	session__stop(session);
}
