// SPDX-License-Identifier: BSD-2-Clause
#include "model/trend.h"

#include <math.h>
#include <stdbool.h>

#define FULL_SHARE 0.9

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

int step_when_full(const double *levels, int steps)
{
	int full = 0;

	while (full < steps && levels[full] < FULL_SHARE * levels[steps])
		full++;
	return full;
}

double chance_of_levelling(const double *levels, int steps, double samples)
{
	int full = step_when_full(levels, steps), rises = 0;

	for (int i = 1; i <= full; i++)
		rises += levels[i] > levels[i - 1];
	return full > 1 ? pow((double)full / steps, fmax(rises, samples)) : 0;
}
