// SPDX-License-Identifier: BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/freelists.h"

/* As scripts/layouts/freelists.py measures on each of these releases. */
static void the_longest_tuple_depends_on_the_patch_release(void **state)
{
	(void)state;
	assert_int_equal(freelist_of("3.11.17", "tuple")->longest, 19);
	assert_int_equal(freelist_of("3.12.1", "tuple")->longest, 19);
	assert_int_equal(freelist_of("3.12.4", "tuple")->longest, 19);
	assert_int_equal(freelist_of("3.12.5", "tuple")->longest, 20);
	assert_int_equal(freelist_of("3.12.15", "tuple")->longest, 20);
	assert_int_equal(freelist_of("3.13.0", "tuple")->longest, 20);
	assert_int_equal(freelist_of("3.12.1", "list")->capacity, 80);
	assert_null(freelist_of("", "tuple"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_longest_tuple_depends_on_the_patch_release),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
