// SPDX-License-Identifier: BSD-2-Clause
/* The life of a watch: from setting the watchpoint to the object's end, or ours. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/watchpoint.h"
#include "python/preview.h"
#include "session/loop.h"
#include "session/watch_internal.h"
#include "util/bpf_load.h"
#include "util/clock.h"
#include "util/log.h"
#include "watch.h"
#include "watch.skel.h"

#define TICK_SECONDS 0.05
/* Some types have a finalizer that their destructor never calls, and then no write follows the 0.
 */
#define LONGEST_DYING_NS (NS_PER_SECOND / 2)

static struct watch_state *state_of(const struct watching *watching)
{
	return &watching->bpf->bss->watch;
}

static int on_prepare(void *ctx)
{
	struct watching *watching = ctx;
	int err;

	watching->bpf = watch_bpf__open();
	if (!watching->bpf)
		return log_fail(-errno, "cannot open the BPF program: %m");
	err = bpf_load__explain(tracer__share_maps(watching->session->tracer, watching->bpf->obj)
					?: watch_bpf__load(watching->bpf));
	if (err)
		return err;
	watching->trial_fd = watchpoint_trial(&state_of(watching)->trap_ns);
	return watching->trial_fd < 0 ? watching->trial_fd : 0;
}

static bool has_finalizer(struct tracee *tracee, const struct py_type *type)
{
	const struct py_layout *layout = &tracee->interpreter->layout;
	u64 finalize = 0, del = 0;

	process__read(tracee->process, type->address + layout->type_finalize, &finalize, WORD);
	process__read(tracee->process, type->address + layout->type_del, &del, WORD);
	return finalize || del;
}

int watching__arm(struct watching *watching, struct tracee *tracee, const struct object *object,
		  bool newborn)
{
	const struct py_type *type = object->type;
	struct watch_state *state = state_of(watching);

	state->life = (struct life){
		.object = object->address,
		.count = newborn ? 1 : COUNT_UNKNOWN,
		.has_finalizer = has_finalizer(tracee, type),
		.has_gc_header = type->gc,
		.resizable = type->kind == KIND_STR || type->kind == KIND_BYTES ||
			     type->kind == KIND_TUPLE,
		.newborn = newborn,
	};
	state->slot = tracer__slot(watching->session->tracer, tracee->state);
	state->code_slot_count = tracee->interpreter->shapes.code_slot_count;
	state->code_stack_size = tracee->interpreter->shapes.code_stack_size;
	return watchpoint__open(watching->bpf->progs.on_write, tracee->pid, object->address,
				&watching->watchpoint);
}

void watching__disarm(struct watching *watching)
{
	watchpoint__close(watching->watchpoint);
	watching->watchpoint = NULL;
}

static int report(struct watching *watching, const struct refcount_change *change)
{
	struct watch_outcome *outcome = &watching->outcome;

	if (!outcome->last.delta && !outcome->from_birth)
		outcome->first_refcount = change->refcount - change->delta;
	outcome->last = *change;
	if (balance__add(&outcome->balance, watching->session->catalog, change))
		return log_fail(-ENOMEM, "out of memory");
	return watching->config.changed(watching->config.ctx, change);
}

static int report_birth(struct watching *watching, const struct event *birth)
{
	return report(watching,
		      &(struct refcount_change){
			      .refcount = 1,
			      .delta = 1,
			      .thread = birth->thread,
			      .stack = symbols__stack(&watching->tracee->symbols, birth, 0),
			      .reason = REASON_BORN,
		      });
}

/* A write between our reading and its use wins, as BPF has then seen the newer count. */
static s64 read_first_count(struct watching *watching, struct tracee *tracee)
{
	struct life *life = &state_of(watching)->life;
	s64 count = COUNT_UNKNOWN;
	u32 word = 0;

	__atomic_store_n(&life->count, COUNT_UNKNOWN, __ATOMIC_SEQ_CST);
	process__read(tracee->process, life->object, &word, sizeof(word));
	if (__atomic_compare_exchange_n(&life->count, &count, word, false, __ATOMIC_SEQ_CST,
					__ATOMIC_SEQ_CST))
		return word;
	return count;
}

static int probe_all(struct session *session, bool births)
{
	const struct tracee_entry *entry;
	int err = 0;

	table__for_each(&session->running, entry)
		err = err ?: watch_target__probe(entry->tracee, births);
	return err;
}

/* A held thread goes on at once. What it does waits in the ring until we are ready. */
static void start_recording(struct watching *watching, struct tracee *tracee)
{
	struct process_state *state = tracee->state;

	watching->start_ns = now_ns();
	state->active |= !watching->session->started;
	state->awaited.what = AWAIT_NOTHING;
	__atomic_store_n(&state_of(watching)->recording, true, __ATOMIC_SEQ_CST);
	__atomic_store_n(&state->awaited.answered, true, __ATOMIC_RELEASE);
}

int watching__begin(struct watching *watching, struct tracee *tracee, struct reader *reader,
		    const struct object *object, const struct event *birth)
{
	struct watch_outcome *outcome = &watching->outcome;
	struct session *session = watching->session;
	bool was_waiting = tracee->state->awaited.what;

	if (watching->watchpoint) {
		outcome->first_refcount = birth ? 0 : read_first_count(watching, tracee);
		start_recording(watching, tracee);
		watching->explainer = explainer__new(tracee, reader);
		if (!watching->explainer)
			return log_fail(-ENOMEM, "out of memory");
		watching->tracee = tracee;
	} else {
		outcome->end = WATCH_IMMORTAL;
		session__stop(session);
	}
	outcome->address = object->address;
	outcome->pid = tracee->pid;
	outcome->version = tracee->version;
	outcome->type = catalog__add_name(session->catalog, object->type->name);
	outcome->from_birth = birth;
	if (!birth)
		outcome->preview = catalog__add_name(session->catalog,
						     object__preview(reader, object->address,
								     watching->config.values,
								     (char[MAX_PREVIEW]){ 0 }));

	/* No other process matters now, and the cost of waiting is not the watchpoint's. */
	session->config.children = false;
	watching->resume_ns = 0;
	interval__meter(tracee);
	session->budget_cpu_ns = session->budget_probe_ns = 0;
	return (was_waiting ? probe_all(session, false) : 0) ?:
	       (watching->tracee ? watching->config.began(watching->config.ctx, outcome) : 0) ?:
	       (birth ? report_birth(watching, birth) : 0);
}

static int on_start(void *ctx, struct tracee *tracee)
{
	struct watching *watching = ctx;

	if (tracee->interpreter->layout.free_threaded)
		return log_fail(
			-ENOTSUP,
			"watch cannot follow a refcount on free-threaded CPython %s, which splits it among threads; use a build with the GIL",
			tracee->interpreter->version);
	return watch_target__start(watching, tracee);
}

static int take_change(struct watching *watching, const struct event *event)
{
	struct refcount_change change;

	tracer__heartbeat(watching->session->tracer);
	explainer__explain(watching->explainer, event, &change);
	change.time = (double)(s64)(event->time - watching->start_ns) / NS_PER_SECOND;
	watching->outcome.by_gc = event->flags & FLAG_BY_GC;
	return report(watching, &change);
}

static void stop(struct watching *watching, enum watch_end end)
{
	if (!watching->session->stopping)
		watching->outcome.end = end;
	watching__disarm(watching);
	session__stop(watching->session);
}

static int on_event(void *ctx, struct tracee *tracee, const struct event *event)
{
	struct watching *watching = ctx;
	int err = 0;

	if (event->kind == EVENT_AWAITED)
		return watch_target__look(watching, tracee, event);
	if (event->kind == EVENT_SHUTDOWN) {
		err = watch_target__look(watching, tracee, NULL);
		if (tracee == watching->tracee)
			stop(watching, WATCH_EXITED);
	}
	if (tracee != watching->tracee)
		return err;
	if (event->kind == EVENT_BYTECODE && explainer__add_bytecode(watching->explainer, event))
		return log_fail(-ENOMEM, "out of memory");
	return event->kind == EVENT_REFCOUNT ? take_change(watching, event) : err;
}

static void on_end(void *ctx, struct tracee *tracee)
{
	static const enum watch_end ends[] = {
		[LIFE_DYING] = WATCH_DIED,
		[LIFE_DEAD] = WATCH_DIED,
		[LIFE_RESIZED] = WATCH_RESIZED,
		[LIFE_IMMORTAL] = WATCH_IMMORTAL,
	};
	struct watching *watching = ctx;
	struct life life;

	if (tracee != watching->tracee)
		return;
	stop(watching, WATCH_EXITED);
	events__drain(watching->session);
	life = state_of(watching)->life;
	if (!process__alive(tracee->process))
		watching->outcome.end = WATCH_EXITED;
	if (life.stage != LIFE_ALIVE)
		watching->outcome.end = ends[life.stage];
	watching->outcome.refcount = life.count;
	explainer__free(watching->explainer);
	watching->explainer = NULL;
	watching->tracee = NULL;
}

/* Births that go unseen cost nothing but a longer wait. A change that did might be the death. */
static void on_over_budget(void *ctx, double share)
{
	struct watching *watching = ctx;
	struct session *session = watching->session;
	double overhead = session->config.overhead;
	u64 now = now_ns();

	if (watching->outcome.address) {
		log_note(
			"stopped: the watchpoint took %.0f%% of the target's CPU time and may take %g%%; raise --overhead, or give --exact to go on whatever it costs",
			share * 100, overhead * 100);
		stop(watching, WATCH_OVER_BUDGET);
		return;
	}
	if (watching->resume_ns)
		return;
	if (!watching->told_of_pause)
		log_note(
			"looking for a new %s only part of the time, to stay within --overhead; --exact looks at every birth",
			watching->config.type ?: "object");
	watching->told_of_pause = true;
	watching->resume_ns =
		now + (u64)((double)(now - watching->births_since_ns) * (share / overhead - 1));
	session__fail(session, probe_all(session, false));
}

static void go_on_waiting(struct watching *watching, u64 now)
{
	struct session *session = watching->session;
	const struct tracee_entry *entry;

	if (watching->resume_ns && now > watching->resume_ns) {
		table__for_each(&session->running, entry)
			interval__meter(entry->tracee);
		session->budget_cpu_ns = session->budget_probe_ns = 0;
		watching->resume_ns = 0;
		watching->births_since_ns = now;
		session__fail(session, probe_all(session, true));
	}
	table__for_each(&session->running, entry)
		session__fail(session, watch_target__look(watching, entry->tracee, NULL));
}

static void on_tick(void *ctx)
{
	struct watching *watching = ctx;
	const struct life *life = watching->tracee ? &state_of(watching)->life : NULL;
	u64 now = now_ns();

	if (!watching->births_since_ns || !watching->session->started)
		watching->births_since_ns = now;
	if (!life || life->stage != LIFE_DYING)
		watching->dying_since_ns = now;
	if (!life)
		go_on_waiting(watching, now);
	else if (life__over(life) || now - watching->dying_since_ns > LONGEST_DYING_NS)
		stop(watching, WATCH_DIED);
	if (watching->config.budgeted && !watching->session->stopping)
		interval__check_budget(watching->session);
}

int watching__new(struct session *session, const struct watch_config *config, struct watching **out)
{
	struct watching *watching = malloc(sizeof(*watching));

	*out = watching;
	if (!watching)
		return log_fail(-ENOMEM, "out of memory");
	*watching = (struct watching){
		.driver = { watching, on_prepare, on_start, on_event, on_end, on_over_budget },
		.session = session,
		.config = *config,
		.trial_fd = -1,
		.dying_since_ns = now_ns(),
	};
	balance__init(&watching->outcome.balance);
	session->driver = &watching->driver;
	return loop__every(session->loop, &session->sources, TICK_SECONDS, on_tick, watching);
}

void watching__free(struct watching *watching)
{
	if (!watching)
		return;
	watching__disarm(watching);
	explainer__free(watching->explainer);
	if (watching->trial_fd >= 0)
		close(watching->trial_fd);
	watch_bpf__destroy(watching->bpf);
	balance__clear(&watching->outcome.balance);
	free(watching);
}

const struct watch_outcome *watching__outcome(const struct watching *watching)
{
	return watching->outcome.address ? &watching->outcome : NULL;
}

int watching__explain_absence(const struct watching *watching)
{
	if (profile__lost(session__total(watching->session)))
		return log_fail(
			-ENOENT,
			"the program ran unseen for a time, as this machine is too busy, and %s was not found; try again",
			watching->config.type ?: watching->config.operand);
	if (watching->config.type)
		return log_fail(
			-ENOENT,
			"no %s was seen to be born; `objsnoop top --by type` lists the names",
			watching->config.type);
	return log_fail(-ENOENT, "%s was never seen to exist%s%s", watching->config.operand,
			*watching->absence ? ": " : "", watching->absence);
}
