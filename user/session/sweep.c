/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the deaths that no probe saw, by reading the headers of the ledger's survivors. */
#include <stdlib.h>
#include <string.h>

#include "alive.h"
#include "gate/resident/map.h"
#include "heap/lookalikes.h"
#include "session/internal.h"
#include "util/clock.h"

#define BATCH 16384
#define COLLECTION_PATIENCE_NS (NS_PER_SECOND / 4)
#define LONGEST_DELAY_NS (3 * NS_PER_SECOND)

struct batch {
	u64 addresses[BATCH];
	u32 clocks[BATCH];
	bool dying[BATCH];
	u8 headers[BATCH * sizeof(struct object_header)];
	struct sighting sightings[BATCH]; /* of those whose header is a live object's, in order */
	u32 count;
	u32 sighted;
};

/* Goes down the ledger, so that what takes a buried tenant's place has been looked at already. */
static void choose(struct tracee *tracee, struct batch *batch, u64 now)
{
	const struct table *tenants = &tracee->ledger.tenants;
	u32 *cursor = &tracee->sweep_cursor;

	batch->count = 0;
	if (*cursor > tenants->count)
		*cursor = tenants->count;
	for (int looks = 0; *cursor && looks < BATCH; looks++) {
		struct tenant *tenant = table__at(tenants, --*cursor);

		if ((tracee->state->sees_all_deaths && !tenant->has_finalizer) ||
		    !ledger__can_judge(&tracee->ledger, tenant, now))
			continue;
		batch->addresses[batch->count] = tenant->address;
		batch->dying[batch->count] = tenant->dying;
		batch->clocks[batch->count++] = tenant->clock;
	}
}

/* Memory that is gone reads as zeros, and so does all memory of a process that has gone. */
static bool still_there(const struct tracee *tracee)
{
	u8 byte;

	return !process__read(tracee->process, tracee->state->runtime, &byte, sizeof(byte));
}

static int look(struct tracee *tracee, struct batch *batch)
{
	const struct py_layout *layout = &tracee->interpreter->layout;
	u32 size = header__size(layout);
	int err = process__gather(tracee->process, batch->addresses, batch->count, size,
				  batch->headers);

	batch->sighted = 0;
	for (u32 i = 0; !err && i < batch->count; i++) {
		const struct tenant *tenant = ledger__find(&tracee->ledger, batch->addresses[i]);
		struct sighting *sighting = &batch->sightings[batch->sighted];

		*sighting = (struct sighting){ .address = tenant->address,
					       .size = tenant->size,
					       .prefix = tenant->prefix,
					       .collectable = tenant->collectable,
					       .own_block = tenant->own_block,
					       .seen_dying = tenant->dying };
		memcpy(&sighting->header, &batch->headers[(size_t)i * size], size);
		batch->sighted +=
			tenant__has_type(tenant, header__type(layout, &sighting->header)) &&
			header__counts(layout, &sighting->header, tenant->address);
	}
	return err ?: lookalikes__mark(tracee->interpreter, batch->sightings, batch->sighted);
}

static void judge(struct tracee *tracee, const struct batch *batch, u64 now)
{
	const struct sighting *next = batch->sightings, *end = next + batch->sighted;

	for (u32 i = 0; i < batch->count; i++) {
		struct tenant *tenant = ledger__find(&tracee->ledger, batch->addresses[i]);
		bool alive = false;

		if (next < end && next->address == batch->addresses[i])
			alive = !next++->lookalike;
		if (!tenant || tenant->clock != batch->clocks[i] ||
		    tenant->dying != batch->dying[i] ||
		    !ledger__can_judge(&tracee->ledger, tenant, now))
			continue;
		if (alive)
			ledger__found_alive(tenant, tracee->read_last);
		else
			ledger__found_dead(&tracee->ledger, tenant, 0, now);
	}
}

/* Returns false if the process could not be read, or did not wait for us as it should. */
static bool sweep_batch(struct tracee *tracee, struct batch *batch, u64 patience_ends)
{
	bool was_active = tracee->state->active;
	u32 cursor = tracee->sweep_cursor;
	u64 now = now_ns();
	bool collecting;

	tracer__heartbeat(tracee->session->tracer);
	choose(tracee, batch, now);
	if (look(tracee, batch) || !still_there(tracee) || tracee->state->reading_missed)
		return false;
	collecting = was_active && tracee->state->collector.looking &&
		     !(tracee->session->unknown & UNKNOWN_GC);
	if (collecting && !tracee->read_last)
		return true;
	/* What happened before the headers were read is in the ring, and must be counted first. */
	if (was_active && batch->count)
		session__fail(tracee->session, tracer__drain(tracee->session->tracer));
	/* No sweep follows the last, so that one tries again, and in the end goes ahead. */
	if (collecting && now < patience_ends)
		tracee->sweep_cursor = cursor;
	else
		judge(tracee, batch, now);
	return true;
}

static bool is_compiled_code(const struct mapping *mapping)
{
	bool is_gate = mapping->end - mapping->start == GATE_STATE;

	return mapping->executable && !is_gate &&
	       (!*mapping->path || strstr(mapping->path, "[anon:"));
}

/* The JIT's code frees objects where no probe can be, and lives in anonymous memory. */
static void notice_jit(struct tracee *tracee)
{
	struct process_state *state = tracee->state;
	struct mapping *mappings;
	int count;

	if (!tracee->sites->has_jit || !state->counts_births || tracee->runs_jit)
		return;
	count = process__mappings(tracee->process, &mappings);
	for (int i = 0; i < count; i++)
		tracee->runs_jit |= is_compiled_code(&mappings[i]);
	if (count >= 0)
		mappings__free(mappings, count);
	if (tracee->runs_jit) {
		state->sees_all_deaths = false;
		tracee->session->unknown |= UNKNOWN_JIT_LINES;
	}
}

static bool sweep(struct tracee *tracee, u64 deadline)
{
	struct batch *batch = malloc(sizeof(*batch));
	u64 patience_ends = now_ns() + COLLECTION_PATIENCE_NS;
	bool read = batch;

	notice_jit(tracee);
	if (!tracee->sweep_cursor)
		tracee->sweep_cursor = tracee->ledger.tenants.count;
	while (read) {
		read = sweep_batch(tracee, batch, patience_ends);
		if (!tracee->sweep_cursor || now_ns() > deadline)
			break;
	}
	free(batch);
	return read;
}

void sweep__some(struct tracee *tracee, u64 deadline)
{
	if (tracee->state->active && tracee->ledger.tenants.count)
		sweep(tracee, deadline);
}

/* A pool of workers that all spin in their probes would leave us no time to serve them. */
void sweep__park(struct tracee *tracee)
{
	interval__meter(tracee);
	if (!follower__hold(tracee->session->follower, tracee->pid))
		__atomic_store_n(&tracee->state->released, true, __ATOMIC_RELEASE);
}

void sweep__let_go(struct tracee *tracee)
{
	struct session *session = tracee->session;

	if (!tracee->leaves_by_ns || (!session->stopping && now_ns() < tracee->leaves_by_ns &&
				      follower__exit_would_hang_up(session->follower, tracee->pid)))
		return;
	tracee->leaves_by_ns = 0;
	__atomic_store_n(&tracee->state->released, true, __ATOMIC_RELEASE);
	follower__release(session->follower, tracee->pid);
}

void sweep__last(struct tracee *tracee)
{
	if (tracee->read_last)
		return;
	tracee->read_last = true;
	interval__meter(tracee);
	tracee->sweep_cursor = 0;
	if (!sweep(tracee, ~0ULL) && tracee->ledger.tenants.count && tracee->state->counts_births &&
	    !tracee->state->sees_all_deaths && !tracee->replaced)
		tracee->session->unknown |= UNKNOWN_LAST_ALIVE;
	holders__prepare_last(tracee);
	if (!tracee->shutting_down)
		return;
	tracer__set_busy(tracee->session->tracer, true);
	holders__finish(tracee);
	tracer__set_busy(tracee->session->tracer, false);
	tracee->leaves_by_ns = now_ns() + LONGEST_DELAY_NS;
	sweep__let_go(tracee);
}
