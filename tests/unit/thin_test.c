// SPDX-License-Identifier: BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/thin.h"

#define SAMPLES 40000
#define STACKS 4
#define LEFT 4000

/* Every third sample is heavy, so that a choice that ignored the weights would show. */
static u32 weight_of(u64 number)
{
	return number % 3 ? 1 : 5;
}

static void thinning_keeps_every_cell_and_favours_nobody(void **state)
{
	u64 before[STACKS] = { 0 }, after[STACKS] = { 0 }, heavy_before = 0, heavy_after = 0;
	unsigned short random[3] = { 1, 2, 3 };
	const struct tenant *tenant;
	struct profile profile;
	struct ledger ledger;

	(void)state;
	profile__init(&profile, MODE_SAMPLED);
	ledger__init(&ledger, &profile, 1, NULL);
	for (u64 number = 1; number <= SAMPLES; number++) {
		struct event birth = { .kind = EVENT_BIRTH,
				       .object = number * 64,
				       .size = 48,
				       .clock = number * 100,
				       .weight = weight_of(number) };

		ledger__apply(&ledger, &birth, &(struct origin){ .stack = number % STACKS });
		before[number % STACKS] += birth.weight;
		heavy_before += birth.weight > 1 ? birth.weight : 0;
	}

	assert_int_equal(ledger__thin(&ledger, LEFT, random), 0);
	assert_int_equal(ledger.tenants.count, LEFT);
	table__for_each(&ledger.tenants, tenant) {
		after[tenant->stack] += tenant->weight;
		heavy_after += weight_of(tenant->address / 64) > 1 ? tenant->weight : 0;
	}
	assert_memory_equal(before, after, sizeof(before));
	assert_in_range(heavy_after, heavy_before * 97 / 100, heavy_before * 103 / 100);
	ledger__close(&ledger);
	profile__clear(&profile);
}

static void an_object_never_merges_with_a_buffer_of_its_line_and_type(void **state)
{
	unsigned short random[3] = { 1, 2, 3 };
	const struct tenant *tenant;
	struct profile profile;
	struct ledger ledger;
	u64 objects = 0;

	(void)state;
	profile__init(&profile, MODE_SAMPLED);
	ledger__init(&ledger, &profile, 1, NULL);
	for (u64 number = 1; number <= SAMPLES; number++) {
		struct event event = { .kind = number % 2 ? EVENT_BIRTH : EVENT_BUFFER,
				       .object = number * 1024,
				       .size = 900,
				       .clock = number * 100,
				       .weight = 1 };

		ledger__apply(&ledger, &event, &(struct origin){ .stack = 1, .type = 1 });
	}

	assert_int_equal(ledger__thin(&ledger, LEFT, random), 0);
	table__for_each(&ledger.tenants, tenant)
		objects += tenant->buffer ? 0 : tenant->weight;
	assert_int_equal(objects, SAMPLES / 2);
	ledger__close(&ledger);
	profile__clear(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thinning_keeps_every_cell_and_favours_nobody),
		cmocka_unit_test(an_object_never_merges_with_a_buffer_of_its_line_and_type),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
