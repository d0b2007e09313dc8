// SPDX-License-Identifier: BSD-2-Clause
#include "session/holders.h"

#include <pthread.h>
#include <stdlib.h>

#include "heap/lookup.h"
#include "model/path_names.h"
#include "session/internal.h"
#include "util/clock.h"
#include "util/log.h"

#define REST_FACTOR 19 /* times the length of a look, so looks take a twentieth of one core */
#define SURVIVOR_AGE_NS NS_PER_SECOND
#define SURVIVOR_PERIOD_NS (2 * NS_PER_SECOND)
#define LAST_LOOKS_NS (5 * NS_PER_SECOND)	  /* of CPU time, that may be saved up for them */
#define LONGEST_LAST_LOOK_NS (12 * NS_PER_SECOND) /* a process waits a little longer */
#define MAX_OBJECTS 10000000			  /* a look takes about 60 bytes for each */
#define MAX_TENANTS 1000000 /* beyond which the ledger has a better use for memory */
#define TENANTS_LOOKED_AT 65536
#define NEVER_SKIPPED_BYTES 16384
#define MAX_CELLS 256
#define MAX_STALE_INTS 4096
#define MAX_TRIES 3

struct stale_int {
	struct id_key key;
	u64 address;
	u64 value;
	u32 holder;
	u8 tries;
	bool asked;
};

/* While its thread runs, the loop touches only the two flags. */
struct look {
	struct tracee *tracee;
	struct tracer *tracer;
	struct lookup lookup;
	struct heap heap;
	pthread_t thread;
	u64 start_ns;
	u64 cpu_limit_ns; /* of a last look, on its thread's clock */
	int err;
	bool cancelled;
	bool done;
};

static int check_look(void *ctx, enum heap_phase phase, u64 done, u64 total)
{
	const struct look *look = ctx;

	(void)phase, (void)done, (void)total;
	if (look->heap.graph.nodes.count > MAX_OBJECTS)
		return -E2BIG;
	if (!look->cpu_limit_ns)
		return __atomic_load_n(&look->cancelled, __ATOMIC_RELAXED) ? -ECANCELED : 0;
	tracer__heartbeat(look->tracer);
	if (now_ns() - look->start_ns > LONGEST_LAST_LOOK_NS)
		return -ETIME;
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) > look->cpu_limit_ns ? -ETIME : 0;
}

static void *run_look(void *ctx)
{
	struct look *look = ctx;
	struct reader *reader = NULL;

	look->err = reader__open(look->tracee->interpreter, &reader)
			    ?: lookup__run(&look->lookup, &look->heap, reader,
					   &(struct heap_progress){ check_look, look });
	reader__free(reader);
	log_debug("a look at the heap of process %d took %llu ms and ended with: %s",
		  look->tracee->pid, (now_ns() - look->start_ns) / 1000000, strerror(-look->err));
	__atomic_store_n(&look->done, true, __ATOMIC_RELEASE);
	return NULL;
}

static void free_look(struct look *look)
{
	if (look)
		lookup__clear(&look->lookup);
	free(look);
}

static int compare_bytes(const void *left, const void *right)
{
	const struct survivors_query *a = left, *b = right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Each sample is a tenant drawn by its bytes, so that one large buffer outvotes many small ones. */
static void add_sample(struct survivors_query *cell, const struct tenant *tenant, u64 bytes,
		       unsigned short random[3])
{
	cell->bytes += bytes;
	cell->buffers = tenant->buffer;
	for (int i = 0; i < SURVIVOR_SAMPLES; i++)
		if (erand48(random) * (double)cell->bytes < (double)bytes)
			cell->samples[i] = (struct survivor){ tenant->address, tenant->clock };
}

/* Keeps a fair sample of each cell's tenants. Returns their bytes. */
static u64 sample_survivors(const struct tracee *tracee, u64 born_before, struct table *cells)
{
	const struct table *tenants = &tracee->ledger.tenants;
	u32 stride = tenants->count / TENANTS_LOOKED_AT + 1, chosen = 0;
	unsigned short random[3] = { 0 };
	u64 total = 0;

	for (u32 i = 0; i < tenants->count; i++) {
		const struct tenant *tenant = table__at(tenants, i);
		struct cell_key key = { tenant->stack, tenant->type, tracee->pid };
		bool large = tenant->size >= NEVER_SKIPPED_BYTES;
		u64 bytes = (tenant->size + 1) * tenant->weight * (large ? 1 : stride);
		struct survivors_query *cell;

		/* A fixed step would keep missing one of two objects that are made in turn. */
		if (i % stride == 0)
			chosen = i + nrand48(random) % stride;
		if ((i != chosen && !large) || tenant->dying || tenant->born_ns > born_before)
			continue;
		cell = table__get(cells, &key);
		if (!cell)
			break;
		add_sample(cell, tenant, bytes, random);
		total += bytes;
	}
	return total;
}

static void ask_about_survivors(struct tracee *tracee, bool last, struct table *queries)
{
	struct table cells = TABLE_OF(struct survivors_query, key);
	u64 bytes = sample_survivors(tracee, now_ns() - (last ? 0 : SURVIVOR_AGE_NS), &cells);

	/* Fewer bytes than at the look before may still be those of other objects. */
	if (bytes > (last ? 0 : tracee->holders.survivor_bytes)) {
		qsort(cells.items, cells.count, cells.item_size, compare_bytes);
		for (u32 i = 0; i < cells.count && i < MAX_CELLS; i++) {
			const struct survivors_query *cell = table__at(&cells, i);
			struct survivors_query *query = table__get(queries, &cell->key);

			if (!query)
				break;
			*query = *cell;
			query->type = catalog__name(tracee->session->catalog, cell->key.type);
		}
	}
	tracee->holders.survivor_bytes = bytes;
	table__clear(&cells);
}

static void ask_about_ints(struct tracee *tracee, struct table *queries)
{
	struct stale_int *stale;

	table__for_each(&tracee->holders.stale_ints, stale) {
		struct int_query *query = stale->asked ? NULL : table__get(queries, &stale->key);

		if (!query)
			continue;
		*query = (struct int_query){ stale->key, stale->address, stale->value, NULL };
		stale->asked = true;
		stale->tries++;
	}
}

/* NULL if there is nothing to ask. */
static struct look *plan_look(struct tracee *tracee, bool last)
{
	struct holder_state *state = &tracee->holders;
	u64 now = now_ns();
	struct look *look;

	if (!tracee->session->config.holders || state->too_large || state->finished)
		return NULL;
	look = calloc(1, sizeof(*look));
	if (!look)
		return NULL;
	*look = (struct look){ .tracee = tracee,
			       .tracer = tracee->session->tracer,
			       .start_ns = now };
	lookup__init(&look->lookup);
	ask_about_ints(tracee, &look->lookup.ints);
	if ((last || now - state->looked_ns >= SURVIVOR_PERIOD_NS) &&
	    tracee->ledger.tenants.count <= MAX_TENANTS) {
		ask_about_survivors(tracee, last, &look->lookup.survivors);
		state->looked_ns = now;
	}
	if (look->lookup.ints.count || look->lookup.survivors.count)
		return look;
	free_look(look);
	return NULL;
}

static void take_path(struct tracee *tracee, const struct survivors_query *query)
{
	const struct tenant *tenant = ledger__find(&tracee->ledger, query->example.address);
	struct session *session = tracee->session;
	struct holder *holder;

	/* Had the sample died meanwhile, the path would be that of the address's next tenant. */
	if (!tracee->holders.finished && (!tenant || tenant->clock != query->example.clock))
		return;
	holder = table__get(&session->interval.holders, &query->key);
	if (holder)
		*holder =
			(struct holder){ query->key,
					 path_name(&session->holders.path_shapes, session->catalog,
						   query->path, session__time(session, now_ns())),
					 query->object };
}

static void take_place(struct tracee *tracee, const struct int_query *query)
{
	struct stale_int *stale = table__find(&tracee->holders.stale_ints, &query->key);
	struct session *session = tracee->session;
	struct id_cell *cell = table__get(&session->interval.ids, &query->key);

	if (!stale || !cell)
		return;
	cell->holder = stale->holder = catalog__add_name(session->catalog, query->place);
	cell->id = cell->id ?: query->value;
	stale->asked = true;
	if (session->hooks.holder && !session->err)
		session__fail(session, session->hooks.holder(session->hooks.ctx, cell));
}

static void take_answers(struct look *look)
{
	struct tracee *tracee = look->tracee;
	const struct survivors_query *survivors;
	const struct int_query *stale;

	if (look->err == -E2BIG) {
		tracee->holders.too_large = true;
		log_note(
			"process %d has too many objects to look for their holders in the background; run `objsnoop heap -p %d`",
			tracee->pid, tracee->pid);
	}
	table__for_each(&look->lookup.survivors, survivors)
		if (survivors->path)
			take_path(tracee, survivors);
	table__for_each(&look->lookup.ints, stale)
		if (stale->place)
			take_place(tracee, stale);
}

/* What a look left unanswered because it was cut short is asked again. */
static void reopen_questions(struct look *look)
{
	const struct int_query *query;

	look->tracee->holders.survivor_bytes = 0;
	table__for_each(&look->lookup.ints, query) {
		struct stale_int *stale =
			table__find(&look->tracee->holders.stale_ints, &query->key);

		if (stale && !stale->holder)
			stale->asked = false;
	}
}

static void end_running_look(struct holders *holders)
{
	struct look *look = holders->running;
	u64 now;

	__atomic_store_n(&look->cancelled, true, __ATOMIC_RELAXED);
	pthread_join(look->thread, NULL);
	tracer__heartbeat(look->tracer);
	now = now_ns();
	holders->running = NULL;
	holders->next_ns = now + (now - look->start_ns) * REST_FACTOR;
	take_answers(look);
	if (look->err == -ECANCELED)
		reopen_questions(look);
	free_look(look);
}

void holders__poll(struct session *session)
{
	struct holders *holders = &session->holders;
	u32 count = session->running.count;

	if (holders->running && __atomic_load_n(&holders->running->done, __ATOMIC_ACQUIRE))
		end_running_look(holders);
	if (!session->config.holders || session->stopping || now_ns() < holders->next_ns)
		return;
	for (u32 i = 0; i < count && !holders->running; i++) {
		const struct tracee_entry *entry =
			table__at(&session->running, holders->turn++ % count);
		struct look *look = plan_look(entry->tracee, false);

		if (look && pthread_create(&look->thread, NULL, run_look, look))
			free_look(look);
		else
			holders->running = look;
	}
}

void holders__on_collision(struct tracee *tracee, struct id_cell *cell, u64 stale_int)
{
	struct table *stale_ints = &tracee->holders.stale_ints;
	struct stale_int *stale;

	if (!tracee->session->config.holders || tracee->holders.finished)
		return;
	if (!stale_ints->item_size)
		*stale_ints = TABLE_OF(struct stale_int, key);
	stale = stale_ints->count < MAX_STALE_INTS ? table__get(stale_ints, &cell->key)
						   : table__find(stale_ints, &cell->key);
	if (!stale)
		return;
	cell->holder = stale->holder;
	stale->address = stale_int;
	stale->value = cell->id;
	stale->asked = stale->holder || stale->tries >= MAX_TRIES;
}

void holders__prepare_last(struct tracee *tracee)
{
	struct holders *holders = &tracee->session->holders;

	if (holders->running && holders->running->tracee == tracee)
		end_running_look(holders);
	if (!tracee->holders.last)
		tracee->holders.last = plan_look(tracee, true);
}

/* Last looks hold up a process or our own exit, so they too get only a share of the time. */
static void take_last_look(struct holders *holders, struct look *look)
{
	u64 now = now_ns(), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	u64 debt = holders->last_looks_ns > now ? (holders->last_looks_ns - now) / REST_FACTOR : 0;

	if (debt >= LAST_LOOKS_NS)
		return;
	look->start_ns = now;
	look->cpu_limit_ns = cpu + LAST_LOOKS_NS - debt;
	run_look(look);
	holders->last_looks_ns =
		now + (debt + clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) * REST_FACTOR;
	take_answers(look);
}

void holders__finish(struct tracee *tracee)
{
	struct holder_state *state = &tracee->holders;

	state->finished = true;
	if (state->last)
		take_last_look(&tracee->session->holders, state->last);
	free_look(state->last);
	state->last = NULL;
	table__clear(&state->stale_ints);
}
