/* SPDX-License-Identifier: BSD-2-Clause */
/* Starts and ends the tracing of one process. */
#include <errno.h>
#include <stdlib.h>

#include "gate/x86_patch.h"
#include "probe/describe.h"
#include "session/internal.h"
#include "util/clock.h"
#include "util/log.h"

#define KEPT_ENDED 64

static int start_exact(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct process_state *state = tracee->state;

	if (tracee->arrival == ARRIVAL_RUNNING && has_gate(tracee->interpreter, tracee->sites))
		return log_fail(
			-EBUSY,
			"process %d has another objsnoop's gate in; end that one, or if it was killed run `objsnoop doctor -p %d --repair`",
			tracee->pid, tracee->pid);
	seeds__plant(tracee);
	state->sees_all_births = true;
	state->sees_all_deaths = tracee->sites->all_deaths;
	state->sees_buffers = tracee->sites->buffer_frees[0];
	state->may_stall = true;
	if (tracee->arrival == ARRIVAL_RUNNING && !session->started)
		log_note("exact tracing will make process %d many times slower until objsnoop ends",
			 tracee->pid);
	return tracer__attach(session->tracer, state, tracee->interpreter, tracee->sites->list,
			      tracee->sites->count, &tracee->link);
}

static int start_probes(struct tracee *tracee)
{
	const struct session_config *config = &tracee->session->config;
	struct process_state *state = tracee->state;
	int err = describe_interpreter(state, tracee->interpreter, tracee->sites);

	if (err)
		return err;
	if (tracee->session->driver)
		return tracee->session->driver->start(tracee->session->driver->ctx, tracee);
	state->counts_births = config->mode != MODE_IDS && !config->ids_only;
	state->whole_stacks = config->whole_stacks;
	state->death_stacks = config->every_event;
	state->values = config->values;
	return config->mode == MODE_EXACT ? start_exact(tracee) : sampling__start(tracee);
}

static void start_model(struct tracee *tracee)
{
	struct session *session = tracee->session;

	tracee->name = catalog__add_name(session->catalog, process__name(tracee->process));
	tracee->version = catalog__add_name(session->catalog, tracee->interpreter->version);
	tracee->source = source_reader__new(tracee->process);
	tracee->app_code = (struct app_code){
		.paths = session->config.app_paths,
		.path_count = session->config.app_path_count,
		.source = tracee->source,
		.inline_program = runs_inline_program(tracee->process),
	};
	symbols__init(&tracee->symbols, session->catalog, &tracee->app_code,
		      tracee->interpreter->layout.minor);
	ledger__init(&tracee->ledger, &session->interval, tracee->pid,
		     &(struct ledger_hooks){ .ctx = tracee,
					     .died = events__on_death,
					     .dropped = sampling__on_dropped });
	id_stories__init(&tracee->stories, tracee->pid);
}

/* Leaves only the source reader. */
static void release(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct tracee_entry *entry =
		tracee->state ? table__find(&session->running, &tracee->state->serial) : NULL;

	sampling__end(tracee);
	link__close(tracee->link);
	holders__finish(tracee);
	if (entry)
		table__remove(&session->running, entry);
	session->latest = NULL;
	free(tracee->seeds.watches);
	if (tracee->state)
		tracer__remove_process(session->tracer, tracee->state, !session->stopping);
	symbols__clear(&tracee->symbols);
	id_stories__clear(&tracee->stories);
	interpreter__free(tracee->interpreter);
	process__close(tracee->process);
	*tracee = (struct tracee){ .pid = tracee->pid, .source = tracee->source };
}

static void free_from(struct tracee **first)
{
	while (*first) {
		struct tracee *tracee = *first;

		*first = tracee->next;
		source_reader__free(tracee->source);
		free(tracee);
	}
}

static int enlist(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct tracee_entry *entry;

	tracee->state = tracer__add_process(session->tracer);
	if (!tracee->state)
		return log_fail(-E2BIG, "cannot trace process %d: %d at once is the limit",
				tracee->pid, MAX_PROCESSES);
	entry = table__get(&session->running, &tracee->state->serial);
	if (!entry)
		return log_fail(-ENOMEM, "out of memory");
	entry->tracee = tracee;
	return 0;
}

int tracee__start(struct session *session, struct process *process, enum arrival arrival,
		  const struct tracee *parent)
{
	struct tracee *tracee = calloc(1, sizeof(*tracee));
	int err;

	if (!tracee) {
		process__close(process);
		return log_fail(-ENOMEM, "out of memory");
	}
	*tracee = (struct tracee){ .session = session,
				   .pid = process__pid(process),
				   .process = process,
				   .arrival = arrival,
				   .app_took_ids = parent && parent->app_took_ids };
	tracer__set_busy(session->tracer, true);
	err = interpreter__find(process, &tracee->interpreter) ?: 
	      analyses__sites(&session->analyses, tracee->interpreter, &tracee->sites) ?: enlist(tracee);
	if (!err) {
		start_model(tracee);
		err = start_probes(tracee);
	}
	tracer__set_busy(session->tracer, false);
	if (err) {
		release(tracee);
		free_from(&tracee);
		return err;
	}
	process__usage(process, &tracee->usage);
	tracee->reported.cpu_ns = tracee->usage.cpu_ns;
	if (arrival == ARRIVAL_LATE || tracee->sites->unexplained ||
	    tracee->sites->unexplained_allocations)
		tracee__lose(tracee, LOSS_GAP);
	if (!tracee->sites->has_collector || !tracee->state->counts_births)
		session->unknown |= UNKNOWN_GC;
	if (arrival == ARRIVAL_RUNNING)
		session->unknown |= UNKNOWN_EARLY_IDS;
	if (tracee->app_took_ids)
		session->unknown |= UNKNOWN_FORKED_IDS;
	session__begin(session);
	__atomic_store_n(&tracee->state->active, true, __ATOMIC_RELEASE);
	return 0;
}

void tracee__lose(struct tracee *tracee, enum loss loss)
{
	__atomic_add_fetch(&tracee->state->losses[loss], 1, __ATOMIC_RELAXED);
}

static bool takes_survivors_along(const struct tracee *tracee)
{
	const struct session *session = tracee->session;

	return tracee->replaced ||
	       (session->config.bury_workers && !session->stopping && session->running.count > 1 &&
		!processes__is_main(session, tracee->pid));
}

void tracee__end(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct tracee **kept = &session->ended;

	events__drain(session);
	if (session->driver)
		session->driver->end(session->driver->ctx, tracee);
	sweep__last(tracee);
	sweep__let_go(tracee);
	__atomic_store_n(&tracee->state->active, false, __ATOMIC_RELEASE);
	session->last_end_ns = now_ns();
	events__drain(session);
	if (takes_survivors_along(tracee))
		ledger__end_all(&tracee->ledger, session->last_end_ns);
	ledger__close(&tracee->ledger);
	interval__meter(tracee);
	release(tracee);

	tracee->next = session->ended;
	session->ended = tracee;
	for (int i = 0; *kept && i < KEPT_ENDED; i++)
		kept = &(*kept)->next;
	free_from(kept);
}

struct tracee *tracee__find(const struct session *session, pid_t pid)
{
	const struct tracee_entry *entry;

	table__for_each(&session->running, entry)
		if (entry->tracee->pid == pid)
			return entry->tracee;
	return NULL;
}

void tracees__free(struct session *session)
{
	free_from(&session->ended);
	table__clear(&session->running);
	table__clear(&session->sampling.clean);
}
