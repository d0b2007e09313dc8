// SPDX-License-Identifier: BSD-2-Clause
/* Puts the gate into a process, and takes it out of that and its children. */
#include "session/sampling.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "session/loop.h"
#include "session/pacing.h"
#include "util/log.h"

#define TICK_SECONDS 0.1
#define START_UP_ALLOWANCE 400000 /* samples and id() calls: a second or two of slowness, once */
#define FIRST_BIRTH_US 1000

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

static void on_tick(void *ctx)
{
	struct session *session = ctx;
	const struct tracee_entry *entry;

	sampling__poll(session);
	table__for_each(&session->running, entry)
		pacing__tick(entry->tracee);
}

static int poll_gate(struct tracee *tracee)
{
	struct sampling *sampling = tracee->sampling;
	int result = gate__poll(sampling->gate);

	if (result <= 0)
		return result;
	sampling->stage = RUNNING;
	pacing__start(tracee);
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
		.pace = pacing__pace(tracee),
		.roomy = sampling->in_allowance || !samples(tracee),
		.deaths = samples(tracee)
				  ? layout__collects_in_increments(&tracee->interpreter->layout)
				  : sampling->in_allowance,
		.watches = tracee->seeds.watches,
		.watch_count = tracee->seeds.count,
		.held = tracee->arrival == ARRIVAL_NEW,
	};
	int err;

	sampling->stage = WAITING;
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
	pacing__init(tracee);
	err = analyses__plan(&session->analyses, tracee->interpreter, &sampling->plan)
		      ?: open_gate(tracee);
	if (err)
		return err;
	/* Late, as ids stored from here on are missed. But the probe would wake a leftover gate. */
	seeds__plant(tracee);
	return attach_probes(tracee) ?: start_gate(tracee);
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
