// SPDX-License-Identifier: BSD-2-Clause
#include "model/leaks.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define SHUTDOWN_MOMENTS 3
#define IDLE_SHARE 0.05
#define FULL_SHARE 0.9

struct track {
	struct leak leak; /* its levels hold the change of each step, until they are added up */
	s64 late_objects; /* gained in the second half */
	s64 late_bytes;
	s64 final_objects; /* gained or lost during the shutdown */
	s64 final_bytes;
	s64 most_held;
	s64 most_via;
};

struct finder {
	const struct catalog *catalog;
	const struct timeline *timeline;
	enum grouping by;
	bool bytes_known;
	size_t end; /* the moment at which the shutdown begins */
	int steps;
	struct table tracks;
	struct table cells; /* of struct survivors */
};

/* A net gain over the size of its steps: the root of n for n equal rises, and near 0 for noise. */
static double steadiness(const double *levels, int from, int to)
{
	double squares = 0;

	for (int i = from; i < to; i++)
		squares += pow(levels[i + 1] - levels[i], 2);
	return squares > 0 ? (levels[to] - levels[from]) / sqrt(squares) : 0;
}

static bool rises_steadily(const double *levels, int from, int to)
{
	return to - from > 1 && steadiness(levels, from, to) >= fmin(1.9, 0.9 * sqrt(to - from));
}

/* Whether the levels have now stood still for far longer than they used to between rises. */
static bool has_stopped(const double *levels, int steps)
{
	int rises = 0, first = 0, last = 0;
	double peak = levels[0];

	for (int i = 1; i <= steps; i++) {
		if (levels[i] <= peak)
			continue;
		peak = levels[i];
		first = rises++ ? first : i;
		last = i;
	}
	return rises > 1 && steps - last >= fmax(2, steps / 10.0) &&
	       (steps - last) * (rises - 1) >= 4 * (last - first);
}

static double lowest(const double *levels, int from, int to)
{
	double low = levels[to];

	for (int i = from; i < to; i++)
		low = fmin(low, levels[i]);
	return low;
}

static double highest(const double *levels, int from, int to)
{
	double high = levels[to];

	for (int i = from; i < to; i++)
		high = fmax(high, levels[i]);
	return high;
}

static bool keeps_growing(const double *levels, int steps)
{
	int half = steps / 2, late = steps - (steps + 2) / 4;
	double floor[LEAK_STEPS + 1] = { 0 };

	/* Garbage that waits for the collector climbs too, but never past its earlier peaks. */
	if (levels[steps] <= highest(levels, 0, half) || has_stopped(levels, steps) ||
	    (levels[steps] - levels[late]) * 4 < levels[late] - levels[half])
		return false;
	if (lowest(levels, late, steps) > highest(levels, 0, steps - late)) {
		/* What is never given back shows a leak under the noise of requests in flight. */
		for (int i = 0; i <= steps; i++)
			floor[i] = lowest(levels, i, steps);
		if (rises_steadily(floor, 0, late) &&
		    (floor[late] - floor[half]) * 6 >= floor[late] - floor[0] &&
		    floor[steps] > floor[late])
			return true;
	}
	if (levels[steps] - highest(levels, 0, half) < (levels[steps] - levels[half]) / 2)
		return false;
	return rises_steadily(levels, half, steps) ||
	       (rises_steadily(levels, 0, steps) &&
		(levels[steps] - levels[half]) * 4 >= levels[steps] - levels[0]);
}

enum trend trend_of(const double *levels, int steps)
{
	int late = steps - (steps + 2) / 4;
	double kept = lowest(levels, late, steps) - levels[0];

	if (steps < FEWEST_LEAK_STEPS)
		return levels[steps] > levels[0] ? TREND_UNCLEAR : TREND_NONE;
	if (keeps_growing(levels, steps))
		return TREND_GROWING;
	/* What comes and goes by more than it keeps is churn. */
	if (kept <= 0 || kept * 2 < highest(levels, 0, steps) - levels[0])
		return TREND_NONE;
	if (has_stopped(levels, steps) ||
	    highest(levels, 0, steps / 2) - levels[0] >= FULL_SHARE * (levels[steps] - levels[0]))
		return TREND_LEVELLED;
	return TREND_UNCLEAR;
}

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

static int add_change(struct finder *finder, const struct survivor_change *change)
{
	const struct survivors *by = &change->by;
	struct row_key key = row_key_of(finder->catalog, &by->key, finder->by);
	struct track *track = table__get(&finder->tracks, &key);
	int step = step_of(finder, change->moment);

	if (!track)
		return -ENOMEM;
	if (change->moment >= finder->end) {
		track->final_objects += by->objects;
		track->final_bytes += by->bytes;
		return 0;
	}
	track->leak.levels[step] += (double)(finder->bytes_known ? by->bytes : by->objects);
	track->leak.alive += by->objects;
	track->leak.alive_bytes += by->bytes;
	if (step > finder->steps / 2) {
		track->late_objects += by->objects;
		track->late_bytes += finder->bytes_known ? by->bytes : 0;
	}
	return survivors__add(&finder->cells, &by->key, by->objects, by->bytes);
}

static struct track *track_of(struct finder *finder, const struct cell_key *cell)
{
	struct row_key key = row_key_of(finder->catalog, cell, finder->by);

	return table__find(&finder->tracks, &key);
}

static void choose_holders_and_vias(struct finder *finder)
{
	const struct survivors *cell;

	table__for_each(&finder->cells, cell) {
		const struct holder *holder = table__find(&finder->timeline->holders, &cell->key);
		struct track *track = track_of(finder, &cell->key);
		s64 weight = cell->objects + cell->bytes;

		if (holder && weight > track->most_held) {
			track->most_held = weight;
			track->leak.holder = *holder;
		}
		if (finder->by == BY_APP && weight > track->most_via) {
			track->most_via = weight;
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

static void judge(struct track *track, const struct leaks *leaks)
{
	struct leak *leak = &track->leak;
	int steps = leaks->steps, full = 0;
	double minutes = (leaks->times[steps] - leaks->times[steps / 2]) / 60;

	for (int i = 1; i <= steps; i++)
		leak->levels[i] += leak->levels[i - 1];
	leak->trend = trend_of(leak->levels, steps);
	if (minutes > 0) {
		leak->objects_per_minute = (double)track->late_objects / minutes;
		leak->bytes_per_minute = (double)track->late_bytes / minutes;
	}
	while (full < steps && leak->levels[full] < FULL_SHARE * leak->levels[steps])
		full++;
	leak->levelled_at = leaks->times[full];
	if (track->final_objects > 0 || track->final_bytes > 0) {
		leak->alive += track->final_objects;
		leak->alive_bytes += track->final_bytes;
	}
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

/* The list takes over the memory of the tracks, each of which begins with its leak. */
static void collect(struct leaks *leaks, struct finder *finder)
{
	struct track *track;

	leaks->list = finder->tracks.items;
	table__for_each(&finder->tracks, track) {
		struct leak leak;

		judge(track, leaks);
		leak = track->leak;
		if (leak.trend != TREND_NONE)
			leaks->list[leaks->count++] = leak;
	}
	finder->tracks.items = NULL;
	if (leaks->count)
		qsort(leaks->list, leaks->count, sizeof(*leaks->list), compare_leaks);
}

int leaks__find(struct leaks *leaks, const struct catalog *catalog, const struct timeline *timeline,
		enum grouping by, bool bytes_known)
{
	struct finder finder = {
		.catalog = catalog,
		.timeline = timeline,
		.by = by,
		.bytes_known = bytes_known,
		.end = shutdown_moment(timeline),
		.tracks = TABLE_OF(struct track, leak.key),
		.cells = SURVIVORS_TABLE,
	};
	size_t moments = finder.end - timeline->first;
	int err = 0;

	*leaks = (struct leaks){ 0 };
	if (!moments)
		return 0;
	finder.steps = moments < LEAK_STEPS ? (int)moments : LEAK_STEPS;
	for (size_t i = 0; i < timeline->change_count && !err; i++)
		err = add_change(&finder, &timeline->changes[i]);
	if (!err) {
		set_times(leaks, &finder);
		choose_holders_and_vias(&finder);
		collect(leaks, &finder);
	}
	table__clear(&finder.tracks);
	table__clear(&finder.cells);
	return err;
}

void leaks__free(struct leaks *leaks)
{
	free(leaks->list);
	*leaks = (struct leaks){ 0 };
}
