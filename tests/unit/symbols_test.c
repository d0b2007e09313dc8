// SPDX-License-Identifier: BSD-2-Clause
/* The catalog stays bounded, whatever its processes make and however many they are. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "session/symbols.h"

static const struct app_code no_app_code;

static void workers_that_each_name_new_types_fill_it_only_once(void **state)
{
	struct catalog *catalog = catalog__new();
	struct symbols symbols;
	u32 last = 0;

	(void)state;
	for (int worker = 0; worker < 200; worker++) {
		symbols__init(&symbols, catalog, &no_app_code, 12);
		for (u32 id = 1; id <= 1000; id++) {
			struct type_event event = { .id = id, .address = id };

			snprintf(event.name, sizeof(event.name), "Model_%d_%u", worker, id);
			assert_int_equal(symbols__add_type(&symbols, &event), 0);
			last = symbols__type(&symbols, id, NULL);
		}
		symbols__clear(&symbols);
	}
	assert_string_equal(catalog__name(catalog, last), "<other types>");
	assert_in_range(catalog__name_count(catalog), 140000, 140001);
	catalog__free(catalog);
}

static void recursion_in_a_library_adds_few_stacks_once_it_is_full(void **state)
{
	struct {
		struct event event;
		struct raw_frame frames[30];
	} birth = { .event.depth = ARRAY_SIZE(birth.frames) };
	struct catalog *catalog = catalog__new();
	struct symbols symbols;
	unsigned int seed = 1;

	(void)state;
	symbols__init(&symbols, catalog, &no_app_code, 12);
	catalog__add_frame(catalog, &(struct frame){ .line = 1 });
	for (u32 stack = 0; catalog__stack_count(catalog) < 2000000;)
		stack = catalog__add_stack(catalog, stack, 1);
	/* Frames of code 1 are known and those of code 2 are not, so there are two kinds. */
	assert_int_equal(symbols__add_type(&symbols, &(struct type_event){ .id = 1 }), 0);
	for (int i = 0; i < 1000; i++) {
		for (size_t depth = 0; depth < ARRAY_SIZE(birth.frames); depth++)
			birth.frames[depth].code = 1 + rand_r(&seed) % 2;
		assert_int_not_equal(symbols__stack(&symbols, &birth.event, WHOLE_STACK), 0);
	}
	assert_in_range(catalog__stack_count(catalog), 2000001, 2000000 + 1 + 2 + 4 + 8);
	symbols__clear(&symbols);
	catalog__free(catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(workers_that_each_name_new_types_fill_it_only_once),
		cmocka_unit_test(recursion_in_a_library_adds_few_stacks_once_it_is_full),
	};

	return cmocka_run_group_tests_name("symbols", tests, NULL, NULL);
}
