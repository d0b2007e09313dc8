/* SPDX-License-Identifier: BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "model/findings.h"

#define LIBRARY "/usr/lib/python3/signals.py"
#define APP "/srv/shop/pricing.py"
#define COMMENTED_LINE 99

static struct catalog *catalog;
static struct profile profile;
static struct findings findings;

static int set_up(void **state)
{
	(void)state;
	catalog = catalog__new();
	profile__init(&profile, MODE_EXACT);
	return !catalog;
}

static int tear_down(void **state)
{
	(void)state;
	findings__clear(&findings);
	profile__clear(&profile);
	catalog__free(catalog);
	return 0;
}

static u32 at(const char *file, int line)
{
	struct frame frame = {
		.file = catalog__add_name(catalog, file),
		.line = line,
		.app = !strcmp(file, APP),
	};

	return catalog__add_stack(catalog, 0, catalog__add_frame(catalog, &frame));
}

static void add(u32 verdict, u32 now, u32 before, u32 stale, u64 calls)
{
	struct id_key key = {
		.verdict = verdict,
		.stack = now,
		.before_stack = before,
		.stale_stack = stale,
	};

	((struct id_cell *)table__get(&profile.ids, &key))->calls += calls;
}

static const char *source_line(void *ctx, u32 pid, u32 file, int line)
{
	(void)ctx, (void)pid, (void)file;
	return line == COMMENTED_LINE ? "key = id(x)  # objsnoop: ignore" : NULL;
}

static void build(const char *ignore, bool libraries)
{
	struct finding_rules rules = { &ignore, !!ignore, libraries, source_line, NULL };

	findings__clear(&findings);
	assert_int_equal(findings__build(&findings, catalog, &rules, &profile), 0);
}

static const struct finding *group(u32 index)
{
	assert_true(index < findings.groups.count);
	return table__at(&findings.groups, index);
}

static void collisions_fold_by_the_line_of_the_stale_int(void **state)
{
	(void)state;
	add(ID_FIRST, at(APP, 10), 0, 0, 70);
	add(ID_COLLISION, at(APP, 10), at(APP, 10), at(APP, 5), 3);
	add(ID_COLLISION, at(APP, 10), at(APP, 20), at(APP, 5), 4);
	add(ID_COLLISION, at(APP, 20), at(APP, 10), at(APP, 5), 13);
	add(ID_SHARED, at(APP, 30), 0, 0, 1000);
	build(NULL, false);
	assert_int_equal(findings.groups.count, 1);
	assert_int_equal(group(0)->origin.line, 5);
	assert_int_equal(group(0)->count, 20);
	assert_int_equal(group(0)->calls, 90);
	assert_int_equal(group(0)->asking_lines, 2);
	assert_int_equal(group(0)->story.key.stack, at(APP, 20));
	assert_int_equal(findings.counts.calls, 1090);
	assert_int_equal(findings.counts.reuses, 0);
}

static void app_code_comes_first_and_alone_fails(void **state)
{
	(void)state;
	add(ID_COLLISION, at(LIBRARY, 1), at(LIBRARY, 1), at(LIBRARY, 1), 500);
	add(ID_REUSE, at(APP, 2), at(APP, 2), 0, 40);
	add(ID_COLLISION, at(APP, 3), at(APP, 3), at(APP, 3), 1);
	build(NULL, false);
	for (u32 i = 0; i < 3; i++)
		assert_int_equal(group(i)->origin.line, 3 - i);
	assert_int_equal(findings__failures(&findings, ID_COLLISION), 1);
	assert_int_equal(findings__failures(&findings, ID_REUSE), 41);
	build(NULL, true);
	assert_int_equal(findings__failures(&findings, ID_COLLISION), 501);
}

static void an_ignore_matches_either_end_but_no_bystander(void **state)
{
	(void)state;
	add(ID_COLLISION, at(APP, 1), at(APP, 2), at(APP, 3), 5);
	add(ID_REUSE, at(APP, 4), at(APP, 2), 0, 7);
	build("pricing.py:1", false);
	assert_int_equal(findings.counts.collisions, 0);
	assert_int_equal(findings.counts.ignored, 5);
	build("pricing.py:3", false);
	assert_int_equal(findings.counts.collisions, 0);
	build("pricing.py:2", false);
	assert_int_equal(findings.counts.collisions, 5);
	assert_int_equal(findings.counts.reuses, 0);
	assert_int_equal(findings.counts.calls, 12);
}

static void a_comment_ignores_either_end(void **state)
{
	(void)state;
	add(ID_COLLISION, at(APP, COMMENTED_LINE), at(APP, 1), at(APP, 1), 1);
	add(ID_COLLISION, at(APP, 1), at(APP, 1), at(APP, COMMENTED_LINE), 2);
	add(ID_COLLISION, at(APP, 1), at(APP, 1), at(APP, 1), 4);
	build(NULL, false);
	assert_int_equal(findings.counts.ignored, 3);
	assert_int_equal(findings__failures(&findings, ID_COLLISION), 4);
}

static void patterns_as_people_type_them(void **state)
{
	static const char *const matching[] = {
		"pricing.py",
		"pricing.py:48",
		"shop/pricing.py",
		"./shop/pricing.py",
		"*.py",
		"*/shop/*",
		"shop/",
		"shop",
		" pricing.py : 48\r",
		APP,
		"pric*:48",
	};
	static const char *const others[] = {
		"icing.py", "pricing.py:4", "pricing.py:480", "pricing", "/shop", "", ":48", "/",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(matching); i++)
		if (!line_matches(matching[i], APP, 48))
			fail_msg("'%s' does not match", matching[i]);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (line_matches(others[i], APP, 48))
			fail_msg("'%s' matches", others[i]);
	assert_true(line_matches("[id].py", "/srv/[id].py", 1));
	assert_true(line_matches("a:b.py:7", "/srv/a:b.py", 7));
	assert_true(line_matches("/srv/app/main.py", "/srv/app/./main.py", 1));
	assert_true(line_matches("app/main.py:1", "/srv/app/tests/../main.py", 1));
	assert_true(line_matches("../app//main.py", "/srv/app/main.py", 1));
	assert_true(line_matches("/main.py", "/../main.py", 1));
	assert_false(line_matches("tests", "/srv/app/tests/../main.py", 1));
}

static void comments_as_people_type_them(void **state)
{
	(void)state;
	assert_true(has_ignore_comment("id(x)  # objsnoop: ignore"));
	assert_true(has_ignore_comment("id(x)#OBJSNOOP:IGNORE\r"));
	assert_true(has_ignore_comment("id(x) #\tObjsnoop :  Ignore, checked by weakref"));
	assert_true(has_ignore_comment("d['#'] = id(x)  # noqa: E501  # objsnoop: ignore"));
	assert_true(has_ignore_comment("id(x)  # it's fine; objsnoop: ignore, it's checked"));
	assert_false(has_ignore_comment("id(x)  # objsnoop: ignores nothing"));
	assert_false(has_ignore_comment("print(id(x), '# objsnoop: ignore')"));
	assert_false(has_ignore_comment("print(id(x), \"\\\" # objsnoop: ignore\")"));
	assert_false(has_ignore_comment("objsnoop: ignore = id(x) # '\\"));
}

static void every_call_is_counted_once(void **state)
{
	u64 by_verdict[ID_COLLISION + 1] = { 0 };
	const struct finding *finding;
	const struct id_site *site;
	u64 in_sites = 0, in_groups = 0, all = 0;
	unsigned int seed = 1;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		u32 verdict = rand_r(&seed) % ARRAY_SIZE(by_verdict);
		u64 calls = 1 + rand_r(&seed) % 9;
		u32 stacks[3];

		for (int j = 0; j < 3; j++)
			stacks[j] = at(rand_r(&seed) % 2 ? APP : LIBRARY, 90 + rand_r(&seed) % 20);
		add(verdict, stacks[0], stacks[1], stacks[2], calls);
		by_verdict[verdict] += calls;
		all += calls;
	}
	build("signals.py:95", false);
	table__for_each(&findings.sites, site)
		in_sites += site->counts.calls;
	table__for_each(&findings.groups, finding) {
		assert_true(finding->count <= finding->calls);
		in_groups += finding->count;
	}
	assert_int_equal(in_sites, all);
	assert_true(findings.counts.ignored > 0);
	assert_int_equal(in_groups + findings.counts.ignored,
			 by_verdict[ID_REUSE] + by_verdict[ID_COLLISION]);
	assert_int_equal(findings.counts.shared, by_verdict[ID_SHARED]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(collisions_fold_by_the_line_of_the_stale_int),
		TEST(app_code_comes_first_and_alone_fails),
		TEST(an_ignore_matches_either_end_but_no_bystander),
		TEST(a_comment_ignores_either_end),
		TEST(patterns_as_people_type_them),
		TEST(comments_as_people_type_them),
		TEST(every_call_is_counted_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
