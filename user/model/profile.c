/* SPDX-License-Identifier: BSD-2-Clause */
#include "model/profile.h"

#include <errno.h>
#include <math.h>

void profile__init(struct profile *profile, enum mode mode)
{
	*profile = (struct profile){
		.mode = mode,
		.cells = TABLE_OF(struct cell, key),
		.ids = TABLE_OF(struct id_cell, key),
		.holders = TABLE_OF(struct holder, key),
		.processes = TABLE_OF(struct process_info, pid),
	};
}

void profile__clear(struct profile *profile)
{
	table__clear(&profile->cells);
	table__clear(&profile->ids);
	table__clear(&profile->holders);
	table__clear(&profile->processes);
	profile__init(profile, profile->mode);
}

void counts__add(struct counts *sum, const struct counts *more)
{
	sum->born += more->born;
	sum->died += more->died;
	sum->temporary += more->temporary;
	sum->freed_by_gc += more->freed_by_gc;
	sum->bytes += more->bytes;
	sum->freed_bytes += more->freed_bytes;
	sum->freelist_births += more->freelist_births;
	sum->freelist_hits += more->freelist_hits;
	sum->samples += more->samples;
	sum->born_variance += more->born_variance;
	sum->bytes_variance += more->bytes_variance;
	for (int i = 0; i < LIFETIME_BUCKETS; i++)
		sum->lifetimes[i] += more->lifetimes[i];
}

double counts__median_lifetime_ns(const struct counts *counts)
{
	double rank = 0;

	for (int i = 0; i < LIFETIME_BUCKETS; i++)
		rank += (double)counts->lifetimes[i] / 2;
	for (int i = 0; i < LIFETIME_BUCKETS && rank > 0; i++) {
		double deaths = (double)counts->lifetimes[i];

		if (rank <= deaths)
			return LIFETIME_UNIT_NS * exp2(i - 1 + rank / deaths);
		rank -= deaths;
	}
	return 0;
}

void process_info__add_span(struct process_info *sum, const struct process_info *more)
{
	sum->cpu_ns += more->cpu_ns;
	sum->probe_ns += more->probe_ns;
	sum->gate_ns += more->gate_ns;
	for (int i = 0; i < LOSS_COUNT; i++)
		sum->losses[i] += more->losses[i];
	for (int i = 0; i < GENERATIONS; i++) {
		sum->collections[i].count += more->collections[i].count;
		sum->collections[i].pause_ns += more->collections[i].pause_ns;
		if (more->collections[i].longest_ns > sum->collections[i].longest_ns)
			sum->collections[i].longest_ns = more->collections[i].longest_ns;
	}
}

static int add_processes(struct profile *total, const struct profile *next)
{
	const struct process_info *process;

	table__for_each(&next->processes, process) {
		struct process_info *sum = table__get(&total->processes, &process->pid);

		if (!sum)
			return -ENOMEM;
		sum->name = process->name;
		sum->version = process->version;
		sum->service = process->service;
		sum->container = process->container;
		sum->running = process->running;
		sum->waiting = process->waiting;
		sum->rss = process->rss;
		process_info__add_span(sum, process);
	}
	return 0;
}

static int add_cells(struct profile *total, const struct profile *next)
{
	const struct cell *cell;

	table__for_each(&next->cells, cell) {
		struct cell *sum = table__get(&total->cells, &cell->key);

		if (!sum)
			return -ENOMEM;
		counts__add(&sum->counts, &cell->counts);
	}
	return 0;
}

static int add_ids(struct profile *total, const struct profile *next)
{
	const struct id_cell *cell;

	table__for_each(&next->ids, cell) {
		struct id_cell *sum = table__get(&total->ids, &cell->key);

		if (!sum)
			return -ENOMEM;
		sum->calls += cell->calls;
		if (cell->id)
			sum->id = cell->id;
		if (cell->holder)
			sum->holder = cell->holder;
	}
	return 0;
}

static int add_holders(struct profile *total, const struct profile *next)
{
	const struct holder *holder;

	table__for_each(&next->holders, holder) {
		struct holder *latest = table__get(&total->holders, &holder->key);

		if (!latest)
			return -ENOMEM;
		*latest = *holder;
	}
	return 0;
}

bool holder__is_named(const struct holder *holder, const struct catalog *catalog)
{
	return holder->path && *catalog__name(catalog, holder->path) != '<';
}

void profile__keep_named_holders(struct profile *next, const struct profile *total,
				 const struct catalog *catalog)
{
	struct holder *holder;

	table__for_each(&next->holders, holder) {
		const struct holder *known = table__find(&total->holders, &holder->key);

		if (known && holder__is_named(known, catalog) && !holder__is_named(holder, catalog))
			*holder = *known;
	}
}

int profile__add(struct profile *total, const struct profile *next)
{
	if (total->start == 0)
		total->start = next->start;
	total->seconds += next->seconds;
	total->unknown |= next->unknown;
	if (add_processes(total, next) || add_cells(total, next) || add_ids(total, next) ||
	    add_holders(total, next))
		return -ENOMEM;
	return 0;
}

struct process_info profile__usage(const struct profile *profile)
{
	const struct process_info *process;
	struct process_info sum = { 0 };
	u64 ended_rss = 0;

	table__for_each(&profile->processes, process) {
		if (!sum.pid) {
			sum.pid = process->pid;
			sum.name = process->name;
			sum.version = process->version;
			sum.waiting = true;
		}
		sum.running |= process->running;
		sum.waiting &= process->waiting;
		*(process->running ? &sum.rss : &ended_rss) += process->rss;
		process_info__add_span(&sum, process);
	}
	if (!sum.running)
		sum.rss = ended_rss;
	return sum;
}

u64 profile__lost(const struct profile *profile)
{
	struct process_info usage = profile__usage(profile);
	u64 lost = 0;

	for (int i = 0; i < LOSS_COUNT; i++)
		lost += usage.losses[i];
	return lost;
}

bool profile__exact(const struct profile *profile)
{
	return profile->mode != MODE_SAMPLED &&
	       !(profile->unknown & (UNKNOWN_ID_TOTALS | UNKNOWN_LAST_ALIVE)) &&
	       !profile__lost(profile);
}

const char *loss_name(enum loss loss)
{
	static const char *const names[LOSS_COUNT] = {
		[LOSS_RING_FULL] = "ring_full",
		[LOSS_READ_FAILED] = "read_failed",
		[LOSS_STACK_BROKEN] = "stack_broken",
		[LOSS_NO_THREAD_STATE] = "no_thread_state",
		[LOSS_ID_HISTORY_FULL] = "id_history_full",
		[LOSS_WATCH_SET_FULL] = "watch_set_full",
		[LOSS_GAP] = "gap",
		[LOSS_NO_MEMORY] = "no_memory",
	};

	return names[loss];
}
