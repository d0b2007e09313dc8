/* SPDX-License-Identifier: BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "cli/parse.h"
#include "util/log.h"

#define MAX_WORDS 16

static struct options options;
static int messages;

static void count_message(void *ctx, const char *message)
{
	(void)ctx;
	(void)message;
	messages++;
}

/* Parses the words of @line, which @separator divides. A refusal must be exactly one message. */
static int parse_split(const char *line, const char *separator)
{
	static char text[1024], *argv[MAX_WORDS + 1] = { "objsnoop" };
	const struct command *command;
	char *rest = text;
	int argc = 1, err;

	snprintf(text, sizeof(text), "%s", line);
	while (rest && argc < MAX_WORDS)
		argv[argc++] = strsep(&rest, separator);
	argv[argc] = NULL;
	options__free(&options);
	messages = 0;
	err = options__parse(&options, &command, argc, argv);
	assert_int_equal(messages, err != 0);
	return err;
}

static int parse(const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	return parse_split(line, "|");
}

static void times_as_people_type_them(void **state)
{
	static const struct {
		const char *text;
		float seconds;
	} good[] = { { "30", 30 },	 { "30s", 30 },	    { "1.5m", 90 },
		     { "1H", 3600 },	 { "500ms", 0.5F }, { " 5 min\r", 300 },
		     { "1h 30m", 5400 }, { ".25", 0.25F },  { "2 Days", 172800 },
		     { "1m30s", 90 } };
	static const char *const bad[] = { "",
					   " ",
					   "0",
					   "-1",
					   "s",
					   "1x",
					   "nan",
					   "inf",
					   "1e3",
					   "0x10",
					   "1..2",
					   "1m30",
					   "1,5",
					   "1 2",
					   "1us",
					   ".",
					   "99999999999999999999h" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse("top|-p1|-d|%s", good[i].text), 0);
		assert_float_equal(options.duration, good[i].seconds, 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_not_equal(parse("top|-p1|-d|%s", bad[i]), 0);
	assert_int_equal(parse("report|x|--from=0"), 0);
}

static void other_values(void **state)
{
	(void)state;
	assert_int_equal(parse("TOP|-p|7, 8|--pid=9\n7|--overhead| 2 %%|--sort|Alive_Bytes"), 0);
	assert_int_equal(options.pid_count, 3);
	assert_memory_equal(options.pids, ((pid_t[]){ 7, 8, 9 }), 3 * sizeof(pid_t));
	assert_float_equal(options.overhead, 2, 0);
	assert_int_equal(options.sort, SORT_ALIVE_BYTES);

	assert_int_equal(parse("trace|-p1|--type| Caf\u00e9 |--type=dict|-o| a "), 0);
	assert_string_equal(options.types.items[0], "Caf\u00e9");
	assert_string_equal(options.types.items[1], "dict");
	assert_string_equal(options.output, " a ");

	assert_int_not_equal(parse("top|-p|4294967297"), 0);
	assert_int_not_equal(parse("top|-p|0"), 0);
	assert_int_not_equal(parse("top|-p|,"), 0);
	assert_int_not_equal(parse("top|-p1|--overhead|101"), 0);
	assert_int_not_equal(parse("top|-p1|-n|2.5"), 0);
}

static void launched_command_keeps_its_own_flags(void **state)
{
	(void)state;
	assert_int_equal(parse("watch|a:b|--json|--|python3|--help|--|-p"), 0);
	assert_string_equal(options.operand, "a:b");
	assert_true(options.json && !options.help);
	assert_string_equal(options.command[0], "python3");
	assert_string_equal(options.command[3], "-p");
	assert_null(options.command[4]);

	assert_int_equal(parse("report|--json|--|-odd.db"), 0);
	assert_string_equal(options.operand, "-odd.db");
	assert_int_equal(options.format, FORMAT_JSON);
}

static void every_example_parses(void **state)
{
	const struct command *command;
	char line[256];

	(void)state;
	for_each_command(command) {
		assert_non_null(command->run);
		assert_non_null(command->examples[0].purpose);
		for (const struct example *each = command->examples; each->purpose; each++) {
			snprintf(line, sizeof(line), "%s%s%s", command->name,
				 *each->arguments ? " " : "", each->arguments);
			assert_int_equal(parse_split(line, " "), 0);
		}
	}
}

static void no_command_has_a_flag_twice(void **state)
{
	const struct flag *a, *b;

	(void)state;
	for_each_flag(a, ~0U)
		for_each_flag(b, a->commands)
			assert_true(a == b || (strcmp(a->name, b->name) &&
					       (!a->letter || a->letter != b->letter)));
}

static void random_lines_are_accepted_or_refused_once(void **state)
{
	static const char *const words[] = {
		"top", "report", "watch", "help", "--",	 "-",	 "",
		"1",   "5m",	 "-p",	  "-vz",  "--=", "\xff", "json"
	};
	unsigned int seed = 1, flag_count = 0, accepted = 0;

	(void)state;
	while (flags[flag_count].name)
		flag_count++;
	for (int round = 0; round < 20000; round++) {
		char line[512], *end = stpcpy(line, words[rand_r(&seed) % 5]);

		for (int left = rand_r(&seed) % 6; left; left--) {
			if (rand_r(&seed) % 2)
				end += sprintf(end, "|--%s",
					       flags[rand_r(&seed) % flag_count].name);
			else
				end += sprintf(end, "|%s",
					       words[rand_r(&seed) % ARRAY_SIZE(words)]);
		}
		accepted += parse_split(line, "|") == 0;
	}
	assert_in_range(accepted, 100, 19000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_as_people_type_them),
		cmocka_unit_test(other_values),
		cmocka_unit_test(launched_command_keeps_its_own_flags),
		cmocka_unit_test(every_example_parses),
		cmocka_unit_test(no_command_has_a_flag_twice),
		cmocka_unit_test(random_lines_are_accepted_or_refused_once),
	};

	log_redirect(count_message, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
