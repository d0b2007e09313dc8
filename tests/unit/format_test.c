/* SPDX-License-Identifier: BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "output/grid.h"

#define assert_text(result, expected) assert_string_equal((result).text, expected)

static void figures_round_into_the_next_unit(void **state)
{
	(void)state;
	assert_text(format_count(9999), "9999");
	assert_text(format_count(12345), "12.3k");
	assert_text(format_count(999600), "1.00M");
	assert_text(format_count(18e18), "18.0E");
	assert_text(format_exact(-123456), "-123,456");
	assert_text(format_exact(1000), "1,000");
	assert_text(format_bytes(999), "999 B");
	assert_text(format_bytes(100 << 20), "100 MiB");
	assert_text(format_growth(1536), "+1.50 KiB");
	assert_text(format_growth(-1536), "-1.50 KiB");
	assert_text(format_growth(-0.1), "0 B");
	assert_text(format_duration(999.7), "1.0 µs");
	assert_text(format_duration(300e9), "5.0 min");
}

static void a_little_is_never_shown_as_none_nor_most_as_all(void **state)
{
	(void)state;
	assert_text(format_count(0), "0");
	assert_text(format_count(0.001), "0.1");
	assert_text(format_share(0, 5), "0%");
	assert_text(format_share(1, 1e6), "<0.1%");
	assert_text(format_share(999, 1000), ">99%");
	assert_text(format_share(5, 5), "100%");
	assert_text(format_share(0, 0), "");
}

static void places_keep_what_tells_them_apart(void **state)
{
	(void)state;
	assert_string_equal(short_path("/srv/shop/orders/views.py"), "orders/views.py");
	assert_string_equal(short_path("/usr/lib/python3.11/copy.py"), "copy.py");
	assert_string_equal(short_path("/venv/site-packages/six.py"), "six.py");
	assert_string_equal(short_path("<string>"), "<string>");
	assert_text(shorten("orders/views.py:38 search", 25), "orders/views.py:38 search");
	assert_text(shorten("orders/views.py:38 search", 24), "views.py:38 search");
	assert_text(shorten("orders/views.py:38 search", 16), "views.py:38 sea…");
	assert_text(shorten("orders/views.py:38 search", 12), "views.py:38");
	assert_text(shorten("orders/views.py:38 search", 8), "…s.py:38");
	assert_text(shorten("顧客顧客", 6), "顧客…");
}

static void width_is_in_terminal_columns(void **state)
{
	(void)state;
	assert_int_equal(display_width("顧客 é e\xcc\x81"), 8);
	assert_int_equal(display_prefix("a顧客", 4), 4);
	assert_int_equal(wrap_length("one two three", 7), 7);
	assert_int_equal(wrap_length("one two three", 6), 3);
	assert_int_equal(wrap_length("unbroken", 4), 4);
}

static struct phrase random_text(unsigned int *seed)
{
	static const char *const pieces[] = { "a", "顧",  "é", "\xcc\x81", "\x1b[2J", "\xff",
					      "/", ":12", " ", "🐍",	   "\n" };
	struct phrase text = { "x" };

	for (int left = rand_r(seed) % 150; left; left--)
		phrase__add(&text, "%s", pieces[rand_r(seed) % ARRAY_SIZE(pieces)]);
	return text;
}

static void any_text_lines_up_within_any_width(void **state)
{
	static const struct grid_column columns[] = {
		{ "A", .left = true },
		{ "B", .left = true, .optional = 1 },
		{ .title = "END" },
	};
	unsigned int seed = 1;
	char line[GRID_LINE];

	(void)state;
	for (int width = 12; width < 300; width++) {
		struct grid grid = { 0 };
		int expected;

		grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
		for (int cell = 0; cell < 15; cell++)
			grid__add(&grid, cell % 3 == 2 ? "7" : random_text(&seed).text);
		grid__fit(&grid, width);
		expected = display_width(grid__titles(&grid, line));
		assert_true(expected <= width);
		for (size_t row = 0; row < 5; row++) {
			assert_int_equal(display_width(grid__line(&grid, row, line)), expected);
			assert_null(strpbrk(line, "\x1b\n\xff"));
		}
		grid__clear(&grid);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(figures_round_into_the_next_unit),
		cmocka_unit_test(a_little_is_never_shown_as_none_nor_most_as_all),
		cmocka_unit_test(places_keep_what_tells_them_apart),
		cmocka_unit_test(width_is_in_terminal_columns),
		cmocka_unit_test(any_text_lines_up_within_any_width),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
