/* SPDX-License-Identifier: BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "util/table.h"

#define KEYS 3000
#define STEPS 200000

struct item {
	u64 key;
	u32 value;
};

static void agrees_with_an_array(void **state)
{
	struct table table = TABLE_OF(struct item, key);
	u32 expected[KEYS] = { 0 }, count = 0;
	unsigned int seed = 1;
	struct item *item;

	(void)state;
	for (u32 step = 1; step <= STEPS; step++) {
		u32 which = rand_r(&seed) % KEYS;
		u64 key = (u64)which << 4;

		item = table__find(&table, &key);
		assert_int_equal(item ? item->value : 0, expected[which]);
		if (item && rand_r(&seed) % 2) {
			table__remove(&table, item);
			expected[which] = 0;
			count--;
			continue;
		}
		count += !item;
		item = table__get(&table, &key);
		assert_int_equal(item->value, expected[which]);
		item->value = expected[which] = step;
	}
	table__for_each(&table, item) {
		assert_int_equal(item->value, expected[item->key >> 4]);
		count--;
	}
	assert_int_equal(count, 0);
	table__clear(&table);
}

static void an_index_is_an_id_until_something_is_removed(void **state)
{
	struct table table = TABLE_OF(struct item, key);

	(void)state;
	for (int round = 0; round < 2; round++)
		for (u64 key = 0; key < KEYS; key++)
			assert_int_equal(table__index(&table, table__get(&table, &key)), key);
	table__clear(&table);
	assert_null(table__find(&table, &(u64){ 1 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_an_array),
		cmocka_unit_test(an_index_is_an_id_until_something_is_removed),
	};

	return cmocka_run_group_tests_name("table", tests, NULL, NULL);
}
