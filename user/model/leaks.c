// SPDX-License-Identifier: BSD-2-Clause
#include "model/leaks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SHUTDOWN_MOMENTS 3
#define CHANCE 0.01
#define CHANCE_UNDER_A_LEAK 0.001
#define FEWEST_SAMPLES_UNDER_A_LEAK 10
#define IDLE_SHARE 0.05

struct track {
	struct leak leak; /* its levels hold the change of each step, until they are added up */
	s64 late_objects; /* gained in the second half */
	s64 late_bytes;
	s64 final_objects; /* gained or lost during the shutdown */
	s64 final_bytes;
	s64 most_held;
	s64 most_via;
	u32 root; /* of its holder: an index plus one, or 0 */
};

struct held_cell {
	struct cell_key key; /* without a pid */
	u32 root;
};

struct finder {
	const struct catalog *catalog;
	const struct timeline *timeline;
	enum grouping by;
	bool bytes_known;
	double weight; /* of a sample, on average; 0 if nothing is sampled */
	size_t end;    /* the moment at which the shutdown begins */
	int steps;
	struct table tracks;
	struct table cells; /* of struct survivors */
	struct table held;  /* of struct held_cell */
};

/* A program that ends frees its locals and its workers first, which says nothing about leaks. */
static size_t shutdown_moment(const struct timeline *timeline)
{
	const struct moment *moments = timeline->moments;
	size_t end = timeline->count;

	if (timeline->count - timeline->first <= FEWEST_LEAK_STEPS || moments[end - 1].running)
		return end;
	for (size_t i = end - 1; i >= timeline->count - SHUTDOWN_MOMENTS; i--)
		if (i >= timeline->first + FEWEST_LEAK_STEPS &&
		    moments[i].running < moments[i - 1].running)
			end = i;
	return end;
}

/* The level that a moment's changes first show in. */
static int step_of(const struct finder *finder, size_t moment)
{
	size_t first = finder->timeline->first;

	return moment < first ? 0
			      : 1 + (int)((moment - first) * finder->steps / (finder->end - first));
}

static void add_to_track(struct track *track, const struct finder *finder,
			 const struct survivor_change *change)
{
	const struct survivors *by = &change->by;
	int step = step_of(finder, change->moment);

	if (change->moment >= finder->end) {
		track->final_objects += by->objects;
		track->final_bytes += by->bytes;
		return;
	}
	track->leak.levels[step] += (double)(finder->bytes_known ? by->bytes : by->objects);
	track->leak.alive += by->objects;
	track->leak.alive_bytes += by->bytes;
	if (step > finder->steps / 2) {
		track->late_objects += by->objects;
		track->late_bytes += finder->bytes_known ? by->bytes : 0;
	}
}

static int add_change(struct finder *finder, const struct survivor_change *change)
{
	const struct survivors *by = &change->by;
	struct row_key key = row_key_of(finder->catalog, &by->key, finder->by);
	struct track *track = table__get(&finder->tracks, &key);

	if (!track)
		return -ENOMEM;
	add_to_track(track, finder, change);
	return change->moment < finder->end
		       ? survivors__add(&finder->cells, &by->key, by->objects, by->bytes)
		       : 0;
}

static struct track *track_of(struct finder *finder, const struct cell_key *cell)
{
	struct row_key key = row_key_of(finder->catalog, cell, finder->by);

	return table__find(&finder->tracks, &key);
}

static int find_roots(struct leaks *leaks, struct finder *finder)
{
	const struct holder *holder;

	table__for_each(&finder->timeline->holders, holder) {
		const char *path = catalog__name(finder->catalog, holder->path);
		size_t length = (strstr(path, " -> ") ?: strchr(path, '\0')) - path;
		struct root key = { 0 }, *root;
		struct held_cell *cell;

		if (length >= sizeof(key.name) || !holder__is_named(holder, finder->catalog))
			continue;
		memcpy(key.name, path, length);
		root = table__get(&leaks->roots, key.name);
		cell = table__get(&finder->held,
				  &(struct cell_key){ holder->key.stack, holder->key.type, 0 });
		if (!root || !cell)
			return -ENOMEM;
		cell->root = table__index(&leaks->roots, root) + 1;
	}
	return 0;
}

static u32 root_of(const struct finder *finder, const struct cell_key *key)
{
	const struct held_cell *cell =
		table__find(&finder->held, &(struct cell_key){ key->stack, key->type, 0 });

	return cell ? cell->root : 0;
}

/* NULL unless it grows. */
static const struct leak *growing_root(const struct leaks *leaks, u32 id)
{
	const struct root *root = id ? table__at(&leaks->roots, id - 1) : NULL;

	return root && root->sum.trend == TREND_GROWING ? &root->sum : NULL;
}

/* A line whose samples have all died keeps its holder, so that their deaths count for its root. */
static void offer_holder(struct finder *finder, struct track *track, const struct holder *holder)
{
	const struct survivors *cell = table__find(&finder->cells, &holder->key);
	s64 weight = 1 + (cell ? cell->objects + cell->bytes : 0);

	if (weight <= track->most_held)
		return;
	track->most_held = weight;
	track->root = root_of(finder, &holder->key);
	track->leak.holder = *holder;
	track->leak.holder.example = cell ? holder->example : 0;
}

static void choose_holders(struct finder *finder)
{
	const struct holder *holder;

	table__for_each(&finder->timeline->holders, holder) {
		struct track *track = track_of(finder, &holder->key);

		if (track)
			offer_holder(finder, track, holder);
	}
}

/* One row may feed both a large cache and a small leak, and its growth is the leak's. */
static void prefer_growing_holders(const struct leaks *leaks, struct finder *finder)
{
	const struct holder *holder;

	table__for_each(&finder->timeline->holders, holder) {
		struct track *track = track_of(finder, &holder->key);

		if (!track || !track->root || track->leak.trend != TREND_GROWING ||
		    !growing_root(leaks, root_of(finder, &holder->key)))
			continue;
		if (!growing_root(leaks, track->root))
			track->most_held = 0;
		offer_holder(finder, track, holder);
	}
}

static void choose_vias(struct finder *finder)
{
	const struct survivors *cell;

	table__for_each(&finder->cells, cell) {
		struct track *track = track_of(finder, &cell->key);

		if (finder->by == BY_APP && cell->objects + cell->bytes > track->most_via) {
			track->most_via = cell->objects + cell->bytes;
			catalog__app_frame(finder->catalog, cell->key.stack, &track->leak.via);
		}
	}
}

static void set_times(struct leaks *leaks, const struct finder *finder)
{
	const struct timeline *timeline = finder->timeline;
	int late = finder->steps - (finder->steps + 2) / 4;
	double born[LEAK_STEPS + 1] = { 0 }, busy = 0;

	leaks->steps = finder->steps;
	leaks->times[0] = (double)timeline->moments[timeline->first].start_ns / NS_PER_SECOND;
	for (size_t i = timeline->first; i < finder->end; i++) {
		const struct moment *moment = &timeline->moments[i];

		leaks->times[step_of(finder, i)] =
			(double)(moment->start_ns + moment->duration_ns) / NS_PER_SECOND;
		born[step_of(finder, i)] += (double)moment->born;
	}
	if (finder->steps < FEWEST_LEAK_STEPS)
		return;
	/* The first step is left out: it may hold a program's start-up. */
	for (int step = 2; step <= late; step++)
		busy += born[step] / (late - 1);
	leaks->went_idle = born[finder->steps] < IDLE_SHARE * busy;
}

static void measure(struct track *track, const struct leaks *leaks)
{
	double minutes = (leaks->times[leaks->steps] - leaks->times[leaks->steps / 2]) / 60;
	struct leak *leak = &track->leak;

	for (int i = 1; i <= leaks->steps; i++)
		leak->levels[i] += leak->levels[i - 1];
	if (minutes > 0) {
		leak->objects_per_minute = (double)track->late_objects / minutes;
		leak->bytes_per_minute = (double)track->late_bytes / minutes;
	}
	if (track->final_objects > 0 || track->final_bytes > 0) {
		leak->alive += track->final_objects;
		leak->alive_bytes += track->final_bytes;
	}
}

static bool may_be_chance(const struct leak *leak, const struct leaks *leaks, double chance)
{
	return leak->trend == TREND_LEVELLED && leak->samples > 0 &&
	       chance_of_levelling(leak->levels, leaks->steps, leak->samples) > chance;
}

static void judge(struct leak *leak, const struct leaks *leaks, double weight)
{
	leak->trend = trend_of(leak->levels, leaks->steps);
	leak->levelled_at = leaks->times[step_when_full(leak->levels, leaks->steps)];
	leak->samples = weight > 0 ? fmax(1, (double)leak->alive / weight) : 0;
	if (may_be_chance(leak, leaks, CHANCE))
		leak->trend = TREND_UNCLEAR;
}

static void add_leak(struct leak *sum, const struct leak *leak)
{
	sum->alive += leak->alive;
	sum->alive_bytes += leak->alive_bytes;
	sum->objects_per_minute += leak->objects_per_minute;
	sum->bytes_per_minute += leak->bytes_per_minute;
	for (int i = 0; i <= LEAK_STEPS; i++)
		sum->levels[i] += leak->levels[i];
}

static void judge_lines(struct leaks *leaks, struct finder *finder)
{
	struct track *track;

	table__for_each(&finder->tracks, track) {
		measure(track, leaks);
		judge(&track->leak, leaks, finder->weight);
		add_leak(&leaks->total, &track->leak);
	}
	judge(&leaks->total, leaks, finder->weight);
}

/*
 * One leak may be spread over so many lines that none has the samples to show it alone. A stack
 * whose holder is not known counts for that of its line.
 */
static int judge_roots(struct leaks *leaks, struct finder *finder)
{
	struct track *tracks = calloc(leaks->roots.count + 1, sizeof(*tracks));

	if (!tracks)
		return -ENOMEM;
	for (size_t i = 0; leaks->roots.count && i < finder->timeline->change_count; i++) {
		const struct survivor_change *change = &finder->timeline->changes[i];
		u32 root =
			root_of(finder, &change->by.key) ?: track_of(finder, &change->by.key)->root;

		if (root)
			add_to_track(&tracks[root - 1], finder, change);
	}
	for (u32 i = 0; i < leaks->roots.count; i++) {
		measure(&tracks[i], leaks);
		judge(&tracks[i].leak, leaks, finder->weight);
		((struct root *)table__at(&leaks->roots, i))->sum = tracks[i].leak;
	}
	free(tracks);
	return 0;
}

/* With so few samples, a line's rate is its share of its root's. */
static void follow_root(struct leak *leak, const struct leak *root, const struct leaks *leaks)
{
	if (root->alive <= 0)
		return;
	if (leak->trend != TREND_UNCLEAR && !may_be_chance(leak, leaks, CHANCE_UNDER_A_LEAK)) {
		/* Sampling is densest at the start, so a rare line of a leak may show only then. */
		if (leak->trend == TREND_LEVELLED && leak->samples < FEWEST_SAMPLES_UNDER_A_LEAK)
			leak->trend = TREND_UNCLEAR;
		return;
	}
	leak->trend = TREND_GROWING;
	leak->objects_per_minute =
		root->objects_per_minute * (double)leak->alive / (double)root->alive;
	if (root->alive_bytes > 0)
		leak->bytes_per_minute = root->bytes_per_minute * (double)leak->alive_bytes /
					 (double)root->alive_bytes;
}

static int compare_sizes(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_leaks(const void *left, const void *right)
{
	const struct leak *a = left, *b = right;

	if (a->trend != b->trend)
		return (int)a->trend - (int)b->trend;
	if (a->trend == TREND_GROWING && a->bytes_per_minute != b->bytes_per_minute)
		return compare_sizes(a->bytes_per_minute, b->bytes_per_minute);
	if (a->trend == TREND_GROWING && a->objects_per_minute != b->objects_per_minute)
		return compare_sizes(a->objects_per_minute, b->objects_per_minute);
	return compare_sizes((double)a->alive_bytes, (double)b->alive_bytes)
		       ?: compare_sizes((double)a->alive, (double)b->alive);
}

static int compare_roots(const void *left, const void *right)
{
	return compare_leaks(&((const struct root *)left)->sum, &((const struct root *)right)->sum);
}

/* The list takes over the memory of the tracks, each of which begins with its leak. */
static void collect(struct leaks *leaks, struct finder *finder)
{
	const struct root *root;
	struct track *track;

	table__for_each(&leaks->roots, root)
		if (root->sum.trend == TREND_GROWING)
			add_leak(&leaks->held_growth, &root->sum);
	leaks->growth = leaks->held_growth;
	leaks->list = finder->tracks.items;
	table__for_each(&finder->tracks, track) {
		struct leak leak = track->leak;
		const struct leak *held = growing_root(leaks, track->root);

		if (held && finder->weight > 0)
			follow_root(&leak, held, leaks);
		if (!held && leak.trend == TREND_GROWING)
			add_leak(&leaks->growth, &leak);
		if (leak.trend != TREND_NONE)
			leaks->list[leaks->count++] = leak;
	}
	finder->tracks.items = NULL;
	if (leaks->count)
		qsort(leaks->list, leaks->count, sizeof(*leaks->list), compare_leaks);
	if (leaks->roots.count)
		qsort(leaks->roots.items, leaks->roots.count, sizeof(struct root), compare_roots);
}

/* Of the sample behind the average birth, which the many light ones at a start do not hide. */
static double mean_weight(const struct profile *span)
{
	double born = 0, variance = 0;
	const struct cell *cell;

	table__for_each(&span->cells, cell) {
		born += (double)cell->counts.born;
		variance += cell->counts.born_variance;
	}
	return variance > 0 && born > 0 ? 1 + variance / born : 0;
}

int leaks__find(struct leaks *leaks, const struct catalog *catalog, const struct timeline *timeline,
		const struct profile *span, enum grouping by)
{
	struct finder finder = {
		.catalog = catalog,
		.timeline = timeline,
		.by = by,
		.bytes_known = !(span->unknown & UNKNOWN_BYTES),
		.weight = mean_weight(span),
		.end = shutdown_moment(timeline),
		.tracks = TABLE_OF(struct track, leak.key),
		.cells = SURVIVORS_TABLE,
		.held = TABLE_OF(struct held_cell, key),
	};
	size_t moments = finder.end - timeline->first;
	int err = 0;

	*leaks = (struct leaks){ .roots = TABLE_OF(struct root, name), .total.trend = TREND_NONE };
	if (!moments)
		return 0;
	finder.steps = moments < LEAK_STEPS ? (int)moments : LEAK_STEPS;
	for (size_t i = 0; i < timeline->change_count && !err; i++)
		err = add_change(&finder, &timeline->changes[i]);
	err = err ?: find_roots(leaks, &finder);
	if (!err) {
		set_times(leaks, &finder);
		choose_holders(&finder);
		choose_vias(&finder);
		judge_lines(leaks, &finder);
		err = judge_roots(leaks, &finder);
	}
	if (!err) {
		prefer_growing_holders(leaks, &finder);
		collect(leaks, &finder);
	}
	table__clear(&finder.held);
	table__clear(&finder.tracks);
	table__clear(&finder.cells);
	return err;
}

void leaks__free(struct leaks *leaks)
{
	free(leaks->list);
	table__clear(&leaks->roots);
	*leaks = (struct leaks){ 0 };
}
