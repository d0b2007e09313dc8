// SPDX-License-Identifier: BSD-2-Clause
#include "session/seeds.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "gate/resident/state.h"
#include "heap/id_keys.h"
#include "session/internal.h"
#include "util/clock.h"
#include "util/log.h"

#define MAX_SEEDS (MAX_ID_ADDRESSES / 4)
#define MAX_WATCHES 65536 /* each sends a millionth of all births the slow way through the gate */
#define DRAIN_NS (NS_PER_SECOND / 50)
#define PATIENCE_NS NS_PER_SECOND

struct planter {
	struct tracee *tracee;
	u64 start_ns;
	u64 drained_ns;
	bool announced;
};

/* Other processes are being traced already, and must not wait for this one's scan. */
static int keep_up(void *ctx, enum heap_phase phase, u64 done, u64 total)
{
	struct planter *planter = ctx;
	struct session *session = planter->tracee->session;
	u64 now = now_ns();

	(void)phase, (void)done, (void)total;
	if (now - planter->drained_ns < DRAIN_NS)
		return 0;
	planter->drained_ns = now;
	if (session->started)
		events__drain(session);
	if (!planter->announced && now - planter->start_ns > PATIENCE_NS) {
		log_note("scanning process %d for the ids that it has stored",
			 planter->tracee->pid);
		planter->announced = true;
	}
	return session__is_interrupted(session) ? -EINTR : 0;
}

static int plant(struct tracee *tracee, int map, const struct id_key_found *key)
{
	struct address_key address = { tracee->state->serial, key->id };
	struct seeds *seeds = &tracee->seeds;
	struct id_history history = { 0 };
	u32 slot = 0;

	if (bpf_map_lookup_elem(map, &address, &history) && key->occupied) {
		if (seeds->count == MAX_WATCHES)
			return -E2BIG;
		seeds->watches[seeds->count++] = key->id | WATCH_ID | watch_header(key->prefix);
	}
	while (slot < ID_INTS && history.ints[slot] && history.ints[slot] != key->carrier)
		slot++;
	/* One slot stays free for the ints to come. */
	if (slot >= ID_INTS - 1)
		return 0;
	history.ints[slot] = key->carrier;
	history.scanned |= 1 << slot;
	history.stale |= !key->occupied << slot;
	history.had_id = true;
	history.tenant_has_id = key->occupied;
	tracee->state->has_ids = true;
	return bpf_map_update_elem(map, &address, &history, BPF_ANY);
}

static int plant_all(struct tracee *tracee, const struct array *keys)
{
	int map = tracer__map_fd(tracee->session->tracer, "id_histories"), result = 0;

	tracee->seeds.watches = calloc(keys->count + 1, sizeof(u64));
	if (!tracee->seeds.watches)
		return -ENOMEM;
	for (u32 i = 0; i < keys->count; i++)
		result = plant(tracee, map, (const struct id_key_found *)keys->items + i) ?: result;
	return result;
}

/* A forked child waits for its scan, which only a launched program can be asked to bear. */
static bool needs_scan(const struct tracee *tracee)
{
	const struct session_config *config = &tracee->session->config;

	if (!config->holders || (config->mode != MODE_IDS && !config->ids_only))
		return false;
	return tracee->arrival == ARRIVAL_RUNNING ||
	       (tracee->app_took_ids && config->launch.command);
}

void seeds__plant(struct tracee *tracee)
{
	struct planter planter = { .tracee = tracee, .start_ns = now_ns() };
	struct reader *reader = NULL;
	struct graph graph = { 0 };
	struct array keys = { 0 };
	int err;

	if (!needs_scan(tracee))
		return;
	err = reader__open(tracee->interpreter, &reader)
		      ?: graph__build(&graph, reader, &(struct heap_progress){ keep_up, &planter });
	if (!err) {
		memory__forget(&reader->memory);
		err = graph__find_id_keys(&graph, MAX_SEEDS, &keys);
	}
	err = plant_all(tracee, &keys) ?: err;
	log_debug("process %d has stored %u ids as keys", tracee->pid, keys.count);
	if (err == -E2BIG)
		log_note(
			"process %d has stored more ids than can be followed, so collisions with some of them will be missed",
			tracee->pid);
	else if (err && err != -ESRCH && err != -EINTR)
		log_note(
			"cannot scan process %d for the ids that it has stored (%s), so collisions with those will be missed",
			tracee->pid, strerror(-err));
	free(keys.items);
	graph__clear(&graph);
	reader__free(reader);
}
