// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "gate/pacer.h"

#define TICK_NS 1e8
#define BUDGET 0.01

struct load {
	double busy; /* share of the clock */
	double births_per_ns;
	double sample_ns;
	double collector_share;
};

/* One tick of a program under a gate that keeps to the pace, and returns what probes took. */
static struct pace_step run_tick(struct pacer *pacer, const struct load *load)
{
	double own = TICK_NS * load->busy, births = own * load->births_per_ns, left = births;
	struct pace_step step = { .wall_ns = TICK_NS, .demand = births };
	double interval = pacer->pace.interval, credit = pacer->pace.credit;

	while (left > interval * credit) {
		left -= interval * credit;
		step.samples += credit;
		interval *= 2;
		credit = 8;
	}
	step.samples += left / interval;
	step.collector_ns = own * load->collector_share;
	step.probe_ns = step.samples * load->sample_ns + step.collector_ns;
	step.cpu_ns = own + step.probe_ns;
	pacer__step(pacer, &step, 0);
	return step;
}

/* The loads take turns of @period ticks, for a minute. */
static double share_spent(struct pacer *pacer, const struct load loads[2], int period)
{
	double own = 0, probes = 0;

	pacer__init(pacer, BUDGET);
	for (int tick = 0; tick < 600; tick++) {
		struct pace_step step = run_tick(pacer, &loads[tick / period % 2]);

		own += step.cpu_ns - step.probe_ns;
		probes += step.probe_ns;
	}
	return probes / own;
}

static struct load random_load(double sample_ns)
{
	return (struct load){ 0.05 + drand48() * 0.95, pow(10, -1 - 4 * drand48()), sample_ns, 0 };
}

static void any_mix_of_phases_stays_in_budget(void **state)
{
	(void)state;
	srand48(1);
	for (int trial = 0; trial < 300; trial++) {
		double sample_ns = 2000 + drand48() * 30000;
		struct load loads[2] = { random_load(sample_ns), random_load(sample_ns) };
		struct pacer pacer;

		assert_true(share_spent(&pacer, loads, 1 + (int)(lrand48() % 100)) < BUDGET);
	}
}

static void a_busy_program_gets_its_samples_for_less(void **state)
{
	struct load loads[2] = { { 1, 0.02, 5000, 0 }, { 1, 0.02, 5000, 0 } };
	struct pacer pacer;
	double share = share_spent(&pacer, loads, 1);

	(void)state;
	assert_true(share > BUDGET / 10 && share < BUDGET / 2);
}

static void rare_births_are_all_counted(void **state)
{
	struct load loads[2] = { { 1, 1e-7, 5000, 0 }, { 1, 1e-7, 5000, 0 } };
	struct pacer pacer;

	(void)state;
	share_spent(&pacer, loads, 1);
	assert_int_equal(pacer.pace.interval, 1);
}

static void the_collector_is_paid_for_from_the_same_budget(void **state)
{
	struct load loads[2] = { { 1, 0.02, 5000, 0.007 }, { 1, 0.02, 5000, 0.007 } };
	struct pacer pacer;

	(void)state;
	assert_true(share_spent(&pacer, loads, 1) < BUDGET);
	assert_false(pacer__collector_too_dear(&pacer));
	loads[0].collector_share = loads[1].collector_share = 0.02;
	share_spent(&pacer, loads, 1);
	assert_true(pacer__collector_too_dear(&pacer));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_mix_of_phases_stays_in_budget),
		cmocka_unit_test(a_busy_program_gets_its_samples_for_less),
		cmocka_unit_test(rare_births_are_all_counted),
		cmocka_unit_test(the_collector_is_paid_for_from_the_same_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
