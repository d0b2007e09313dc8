// SPDX-License-Identifier: BSD-2-Clause
/* Verdicts on simulated heaps whose nature is known, exact and sampled. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <math.h>

#include "model/path_names.h"
#include "model/trend.h"

#define TRIALS 500

static unsigned int seed = 1;

static double uniform(void)
{
	return (rand_r(&seed) + 0.5) / ((double)RAND_MAX + 1);
}

static int poisson(double mean)
{
	int count = 0;

	for (double time = -log(uniform()); time < mean; time -= log(uniform()))
		count++;
	return count;
}

/* Each gives a level from the last one, at a time from 0 to 1 that moves on by @step. */
typedef double heap_fn(double level, double time, double step, double luck);

static double leak(double level, double time, double step, double luck)
{
	(void)time;
	return level + poisson(step * (60 + 500 * luck));
}

static double leak_after_start_up(double level, double time, double step, double luck)
{
	return leak(level ?: 10000, time, step, luck);
}

static double late_leak(double level, double time, double step, double luck)
{
	return time < 0.4 ? 0 : leak(level, time, 2 * step, luck);
}

static double leak_under_traffic(double level, double time, double step, double luck)
{
	(void)level, (void)step;
	return 1000 * time + (50 + 100 * luck) * uniform();
}

static double cache(double level, double time, double step, double luck)
{
	(void)level, (void)step;
	return 1000 * fmin(1, time / (0.05 + 0.55 * luck));
}

/* Samples come at a steady rate, and once it is full each leaves as others push it out. */
static double sampled_cache(double level, double time, double step, double luck)
{
	double stay = 0.15 + 0.25 * luck, size = 200;
	double arrivals = poisson(step * size / stay);

	return level + arrivals - (time > stay ? poisson(level * fmin(1, step / stay)) : 0);
}

static double garbage(double level, double time, double step, double luck)
{
	(void)level, (void)step;
	return 1000 * fmod(time, 0.1 + 0.25 * luck);
}

static double traffic(double level, double time, double step, double luck)
{
	(void)level, (void)time, (void)step;
	return poisson(1 + 30 * luck);
}

static double one_late_jump(double level, double time, double step, double luck)
{
	(void)level, (void)step;
	return time > 0.6 + 0.39 * luck ? 1000 : 0;
}

static void expect(const char *name, heap_fn *heap, enum trend trend, int least, int most)
{
	for (int steps = 12; steps <= LEAK_STEPS; steps *= 2) {
		int count = 0;

		for (int trial = 0; trial < TRIALS; trial++) {
			double levels[LEAK_STEPS + 1] = { 0 }, luck = uniform();

			for (int i = 1; i <= steps; i++)
				levels[i] =
					heap(levels[i - 1], (double)i / steps, 1.0 / steps, luck);
			count += trend_of(levels, steps) == trend;
		}
		if (count * 100 < least * TRIALS || count * 100 > most * TRIALS)
			fail_msg("%s in %d steps: %d of %d", name, steps, count, TRIALS);
	}
}

#define EXPECT(heap, ...) expect(#heap, heap, __VA_ARGS__)

static void leaks_keep_growing(void **state)
{
	(void)state;
	EXPECT(leak, TREND_GROWING, 98, 100);
	EXPECT(leak_after_start_up, TREND_GROWING, 98, 100);
	EXPECT(late_leak, TREND_GROWING, 98, 100);
	EXPECT(leak_under_traffic, TREND_GROWING, 98, 100);
}

static void caches_level_off(void **state)
{
	(void)state;
	EXPECT(cache, TREND_LEVELLED, 100, 100);
	EXPECT(sampled_cache, TREND_GROWING, 0, 2);
	EXPECT(sampled_cache, TREND_LEVELLED, 80, 100);
}

static void what_comes_and_goes_is_no_leak(void **state)
{
	(void)state;
	EXPECT(garbage, TREND_GROWING, 0, 0);
	EXPECT(traffic, TREND_GROWING, 0, 0);
	EXPECT(one_late_jump, TREND_GROWING, 0, 0);
}

static void a_short_recording_gets_no_verdict(void **state)
{
	(void)state;
	assert_int_equal(trend_of((double[]){ 0, 1, 2, 3 }, 3), TREND_UNCLEAR);
	assert_int_equal(trend_of((double[]){ 0, 1, 2, 3, 4 }, 4), TREND_GROWING);
	assert_int_equal(trend_of((double[]){ 0, 4, 4, 4, 4 }, 4), TREND_LEVELLED);
}

static void a_day_of_a_growing_path_takes_few_names(void **state)
{
	struct catalog *catalog = catalog__new();
	struct table shapes = { 0 };
	char path[64];

	(void)state;
	for (int second = 1; second < 86400; second++) {
		const char *name;

		snprintf(path, sizeof(path), "log%d -> list[%d] -> dict", second % 2, second);
		name = catalog__name(catalog, path_name(&shapes, catalog, path, second));
		assert_memory_equal(name, path, strlen("log0 -> list["));
		assert_in_range(strtol(strchr(name, '[') + 1, NULL, 10), second * 0.9, second);
	}
	assert_in_range(catalog__name_count(catalog), 100, 250);
	table__clear(&shapes);
	catalog__free(catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_keep_growing),
		cmocka_unit_test(caches_level_off),
		cmocka_unit_test(what_comes_and_goes_is_no_leak),
		cmocka_unit_test(a_day_of_a_growing_path_takes_few_names),
		cmocka_unit_test(a_short_recording_gets_no_verdict),
	};

	return cmocka_run_group_tests_name("leaks", tests, NULL, NULL);
}
