/* SPDX-License-Identifier: BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "util/escape.h"

static void controls_and_bad_bytes_become_text(void **state)
{
	char out[64];

	(void)state;
	assert_string_equal(TERMINAL_TEXT("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
	assert_string_equal(TERMINAL_TEXT("\xc2\x9b\xe2\x80\xae"), "\\x9b\\u202e");
	assert_string_equal(TERMINAL_TEXT("caf\xc3\xa9 \xf0\x9f\x90\x8d"), "café 🐍");
	assert_string_equal(escape_invalid(out, sizeof(out), "\n\xc0\x80\xed\xa0\x80"),
			    "\n\\xc0\\x80\\xed\\xa0\\x80");
	assert_string_equal(escape_invalid(out, 3, "a\xc3\xa9"), "a");
}

static void random_bytes_come_out_valid_and_harmless(void **state)
{
	unsigned int seed = 2;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char text[12] = { 0 }, out[64];
		wchar_t wide[64];
		size_t length;

		for (size_t i = 0; i < sizeof(text) - 1; i++)
			text[i] = (char)(rand_r(&seed) % 255 + 1);
		length = mbstowcs(wide, escape_terminal(out, 1 + round % sizeof(out), text), 64);
		assert_in_range(length, 0, 63);
		for (size_t i = 0; i < length; i++)
			assert_false(iswcntrl(wide[i]));
	}
}

static void code_points_are_encoded_as_the_c_library_does(void **state)
{
	char ours[16], theirs[16];

	(void)state;
	for (u32 point = 1; point <= 0x10ffff; point += 7) {
		if (point >= 0xd800 && point <= 0xdfff)
			continue;
		wcstombs(theirs, (wchar_t[]){ (wchar_t)point, 0 }, sizeof(theirs));
		assert_string_equal(utf8_from_code_points(ours, sizeof(ours), &point, 1, 4),
				    theirs);
	}
	assert_string_equal(utf8_from_code_points(ours, sizeof(ours), (u16[]){ 0xdc80, 0 }, 2, 2),
			    "\\udc80\\x00");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(controls_and_bad_bytes_become_text),
		cmocka_unit_test(random_bytes_come_out_valid_and_harmless),
		cmocka_unit_test(code_points_are_encoded_as_the_c_library_does),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests_name("escape", tests, NULL, NULL);
}
