/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes the ring's records to the ledger, the id stories and the command's hooks. */
#include "model/findings.h"
#include "session/internal.h"
#include "util/log.h"

#define LARGE_LEDGER 100000

static struct tracee *sender_of(struct session *session, u32 serial)
{
	const struct tracee_entry *entry;

	if (!session->latest || session->latest->state->serial != serial) {
		entry = table__find(&session->running, &serial);
		session->latest = entry ? entry->tracee : NULL;
	}
	return session->latest;
}

static u32 stack_of(struct tracee *tracee, const struct event *event)
{
	u32 app_callers = event->kind == EVENT_ID ? ID_CONTEXT_FRAMES : 0;

	return symbols__stack(&tracee->symbols, event,
			      tracee->session->config.whole_stacks ? WHOLE_STACK : app_callers);
}

static void announce(struct tracee *tracee, struct traced_event *event, u64 time)
{
	struct session *session = tracee->session;

	event->pid = tracee->pid;
	event->time = session__time(session, time);
	if (!session->err)
		session__fail(session, session->hooks.event(session->hooks.ctx, event));
}

static void announce_raw(struct tracee *tracee, const struct event *raw, u32 type, u32 stack)
{
	if (!tracee->session->hooks.event)
		return;
	announce(tracee,
		 &(struct traced_event){
			 .raw = raw,
			 .kind = raw->kind,
			 .flags = raw->flags,
			 .type = type,
			 .stack = stack,
			 .object = raw->object,
			 .size = raw->kind == EVENT_ID ? 0 : raw->size,
		 },
		 raw->time);
}

void events__on_death(void *ctx, const struct tenant *tenant, const struct event *cause, u32 flags,
		      u64 time)
{
	struct tracee *tracee = ctx;
	struct event look = { .kind = EVENT_DEATH, .time = time, .clock = tracee->ledger.clock };

	if (!tracee->session->hooks.event)
		return;
	announce(tracee,
		 &(struct traced_event){
			 .raw = cause ? cause : &look,
			 .kind = EVENT_DEATH,
			 .flags = flags,
			 .type = tenant->type,
			 .stack = cause && !(flags & FLAG_INFERRED) ? stack_of(tracee, cause) : 0,
			 .object = tenant->address,
			 .size = tenant->size,
			 .lifetime_ns = time > tenant->born_ns ? time - tenant->born_ns : 0,
		 },
		 time);
}

static void take_birth(struct tracee *tracee, const struct event *event)
{
	struct origin origin = { .stack = stack_of(tracee, event) };
	const struct table *tenants = &tracee->ledger.tenants;
	bool grows = tenants->count >= LARGE_LEDGER && tenants->count == tenants->capacity;

	if (event->kind == EVENT_BUFFER && !event->type)
		origin.type = tracee->session->buffer_type;
	else
		origin.type = symbols__type(&tracee->symbols, event->type, &origin.type_address);
	/* Doubling a ledger of millions takes longer than a waiting target's patience. */
	if (grows)
		tracer__set_busy(tracee->session->tracer, true);
	ledger__apply(&tracee->ledger, event, &origin);
	if (grows)
		tracer__set_busy(tracee->session->tracer, false);
	if (event->kind == EVENT_BIRTH)
		announce_raw(tracee, event, origin.type, origin.stack);
}

static void take_id(struct tracee *tracee, const struct event *event)
{
	u32 type = symbols__type(&tracee->symbols, event->type, NULL);
	struct session *session = tracee->session;
	u32 stack = stack_of(tracee, event);
	struct id_cell *cell = NULL;
	struct id_key key;

	if (!id_stories__call(&tracee->stories, event, stack, type, &key))
		cell = table__get(&session->interval.ids, &key);
	if (!cell) {
		tracee__lose(tracee, LOSS_NO_MEMORY);
		return;
	}
	tracee->app_took_ids |= stack_site(session->catalog, stack).app;
	cell->calls++;
	cell->id = event->object;
	if (event->verdict == ID_COLLISION)
		holders__on_collision(tracee, cell, event->size);
	announce_raw(tracee, event, type, stack);
	if (event->verdict >= ID_REUSE && session->hooks.finding && !session->err)
		session__fail(session, session->hooks.finding(session->hooks.ctx, cell,
							      session__time(session, event->time)));
}

static void take_collection(struct tracee *tracee, const struct event *event)
{
	struct process_info *process = interval__process(tracee);
	struct collections *collections;

	if (!process || event->size >= GENERATIONS)
		return;
	collections = &process->collections[event->size];
	collections->count++;
	collections->pause_ns += event->other;
	if (event->other > collections->longest_ns)
		collections->longest_ns = event->other;
}

static void take_event(struct tracee *tracee, const struct event *event)
{
	const struct session_driver *driver = tracee->session->driver;

	if (driver)
		session__fail(tracee->session, driver->event(driver->ctx, tracee, event));
	switch (event->kind) {
	case EVENT_BIRTH:
	case EVENT_BUFFER:
		take_birth(tracee, event);
		break;
	case EVENT_DEATH:
		if (event->flags & FLAG_HAD_ID)
			id_stories__death(&tracee->stories, event->object, stack_of(tracee, event));
		ledger__apply(&tracee->ledger, event, NULL);
		break;
	case EVENT_RESIZE:
		ledger__apply(&tracee->ledger, event, NULL);
		announce_raw(tracee, event, symbols__type(&tracee->symbols, event->type, NULL),
			     stack_of(tracee, event));
		break;
	case EVENT_ID:
		take_id(tracee, event);
		break;
	case EVENT_COLLECTION:
		take_collection(tracee, event);
		break;
	case EVENT_GATE_MAPPED:
		tracee->session->sampling.mapped = true;
		break;
	case EVENT_SHUTDOWN:
		tracee->shutting_down = true;
		/* One that waits alone is served at once. */
		if (tracee->session->shutdown_waits)
			sweep__park(tracee);
		tracee->session->shutdown_waits = true;
		break;
	default:
		ledger__apply(&tracee->ledger, event, NULL);
	}
}

static void take_name(struct tracee *tracee, const void *record)
{
	const struct code_event *code = record;
	int result = code->kind == EVENT_CODE ? symbols__add_code(&tracee->symbols, code)
					      : symbols__add_type(&tracee->symbols, record);

	if (result < 0)
		tracee__lose(tracee, LOSS_NO_MEMORY);
	else if (result)
		tracer__mark_app_code(tracee->session->tracer, code->id);
}

int events__take(void *session, const void *record, size_t size)
{
	const struct event *event = record;
	bool is_name = event->kind == EVENT_CODE || event->kind == EVENT_TYPE;
	struct tracee *tracee = sender_of(
		session, is_name ? ((const struct type_event *)record)->process : event->process);

	(void)size;
	if (tracee && is_name)
		take_name(tracee, record);
	else if (tracee)
		take_event(tracee, event);
	return 0;
}

void events__drain(struct session *session)
{
	const struct tracee_entry *entry;

	session__fail(session, tracer__drain(session->tracer));
	if (session->sampling.mapped)
		sampling__poll(session);
	while (session->shutdown_waits) {
		session->shutdown_waits = false;
		table__for_each(&session->running, entry)
			if (entry->tracee->shutting_down)
				sweep__last(entry->tracee);
	}
}
