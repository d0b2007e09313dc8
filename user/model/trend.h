/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the shape of a level over time. Each function takes @steps + 1 levels. */
#pragma once

#define LEAK_STEPS 48
#define FEWEST_LEAK_STEPS 4

enum trend {
	TREND_GROWING,
	TREND_UNCLEAR, /* survivors, but too few steps up to call it either way */
	TREND_LEVELLED,
	TREND_NONE,
};

enum trend trend_of(const double *levels, int steps);

/* The first step with nine tenths of the last level. */
int step_when_full(const double *levels, int steps);

/* How likely it is that @samples of a steady leak would all have come this early. */
double chance_of_levelling(const double *levels, int steps, double samples);
