/* SPDX-License-Identifier: BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <jansson.h>

#include "output/json.h"
#include "output/story.h"
#include "output/text.h"

static struct catalog *catalog;
static struct profile profile;
static struct view view;
static struct process_info *process;
static struct cell *cell;
static char *printed;
static json_t *record;

static int set_up(void **state)
{
	struct frame frame = { .line = 38, .app = true };
	struct cell_key key = { .pid = 412 };

	(void)state;
	catalog = catalog__new();
	frame.file = catalog__add_name(catalog, "views.py");
	key.stack = catalog__add_stack(catalog, 0, catalog__add_frame(catalog, &frame));
	key.type = catalog__add_name(catalog, "dict");
	profile__init(&profile, MODE_SAMPLED);
	profile.seconds = 2;
	process = table__get(&profile.processes, &key.pid);
	cell = table__get(&profile.cells, &key);
	cell->counts = (struct counts){ .born = 8000, .died = 6000, .bytes = 4096, .samples = 800 };
	view = (struct view){ .catalog = catalog, .span = &profile, .total = &profile };
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	profile__clear(&profile);
	catalog__free(catalog);
	free(printed);
	printed = NULL;
	json_decref(record);
	record = NULL;
	return 0;
}

static FILE *capture(void)
{
	static size_t size;

	free(printed);
	return open_memstream(&printed, &size);
}

static bool says(int (*print)(FILE *, const struct view *), const char *words)
{
	FILE *out = capture();

	assert_int_equal(print(out, &view), 0);
	fclose(out);
	return strstr(printed, words);
}

static json_t *field(const char *name)
{
	struct jsonl json;

	jsonl__init(&json, capture(), catalog);
	jsonl__begin(&json, "summary");
	assert_int_equal(json_profile_fields(&json, &view) ?: jsonl__end(&json), 0);
	fclose(json.out);
	jsonl__clear(&json);
	json_decref(record);
	record = json_loads(printed, JSON_REJECT_DUPLICATES, NULL);
	assert_non_null(record);
	return json_object_get(record, name);
}

static json_t *site_field(const char *name)
{
	return json_object_get(json_array_get(field("sites"), 0), name);
}

static void what_is_unknown_is_null_and_said(void **state)
{
	static const char *const fields[] = { "bytes", "alive_bytes", "freelist_hits",
					      "freed_by_gc" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		assert_true(json_is_integer(site_field(fields[i])));
	assert_true(says(text_summary, "BYTES"));
	profile.unknown = UNKNOWN_BYTES | UNKNOWN_FREELIST | UNKNOWN_GC;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		assert_true(json_is_null(site_field(fields[i])));
	assert_int_equal(json_array_size(field("notes")), 3);
	assert_false(says(text_summary, "BYTES"));
	assert_true(says(text_summary, "Sizes are not known"));
}

static void every_loss_is_said_in_every_format(void **state)
{
	(void)state;
	profile.mode = MODE_EXACT;
	assert_true(json_is_true(field("exact")));
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		process->losses[loss] = 1234;
		assert_true(json_is_false(field("exact")));
		assert_int_equal(
			json_integer_value(json_object_get(field("losses"), loss_name(loss))),
			1234);
		assert_true(says(text_interval, "Lost 1,234, so the figures are not exact"));
		assert_true(says(text_summary, "Lost 1,234, so the figures are not exact"));
		process->losses[loss] = 0;
	}
}

static void a_few_heavy_samples_make_a_row_rough(void **state)
{
	(void)state;
	assert_false(says(text_summary, "~"));
	cell->counts.born_variance = 8 * 1000 * 999;
	assert_true(says(text_summary, "~8000"));
	assert_true(says(text_interval, "~4000"));
	assert_true(json_is_true(site_field("rough")));
	cell->counts = (struct counts){ .born = 8, .samples = 8 };
	assert_true(json_is_false(site_field("rough")));
}

static void the_slowdown_is_relative_to_the_targets_own_work(void **state)
{
	(void)state;
	assert_true(json_is_null(json_object_get(field("cost"), "slowdown")));
	process->cpu_ns = 1030;
	process->probe_ns = 10;
	process->gate_ns = 20;
	assert_true(says(text_summary, "about 3.0% slower"));
	process->probe_ns = 495;
	assert_true(says(text_summary, "about 2.0x slower"));
	process->probe_ns = 870;
	assert_true(says(text_summary, "over 7x slower"));
	process->probe_ns = 2000;
	assert_true(says(text_summary, "over 10x slower"));
	assert_true(json_is_null(json_object_get(field("cost"), "slowdown")));
}

static void thinned_ids_are_lower_bounds(void **state)
{
	(void)state;
	assert_false(says(text_summary, "at least"));
	profile.unknown = UNKNOWN_ID_TOTALS;
	assert_true(says(text_summary, "at least 0 collisions"));
	assert_true(json_is_true(field("ids_lower_bound")));
}

static void waiting_is_not_shown_as_no_activity(void **state)
{
	(void)state;
	table__clear(&profile.cells);
	process->running = process->waiting = true;
	assert_true(says(text_interval, "Waiting for a first object"));
	assert_false(says(text_interval, "No birth"));
}

static void survivors_name_their_holder(void **state)
{
	struct holder *holder = table__get(&profile.holders, &cell->key);

	(void)state;
	holder->path = catalog__add_name(catalog, "orders.AUDIT -> list[9] -> dict");
	holder->example = 0x7f10;
	assert_true(says(text_summary, "orders.AUDIT -> list[9] -> dict   0x7f10"));
	assert_int_equal(json_integer_value(site_field("example")), 0x7f10);
}

static void a_finding_from_the_scan_says_so(void **state)
{
	struct finding finding = { .count = 1 };
	struct story story;

	(void)state;
	finding.story.key = (struct id_key){ .verdict = ID_COLLISION, .flags = FLAG_FROM_SCAN };
	finding.story.holder = catalog__add_name(catalog, "a key in pricing.QUOTES");
	story__tell(&story, &view, &finding);
	assert_non_null(strstr(story.lines[0].text, "before the attach"));
	assert_null(strstr(story.lines[2].text, "allocator"));
	assert_non_null(strstr(story.lines[3].text, "scan"));
	assert_non_null(strstr(story.lines[3].text, "still a key in pricing.QUOTES"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_is_unknown_is_null_and_said),
		TEST(every_loss_is_said_in_every_format),
		TEST(a_few_heavy_samples_make_a_row_rough),
		TEST(the_slowdown_is_relative_to_the_targets_own_work),
		TEST(thinned_ids_are_lower_bounds),
		TEST(waiting_is_not_shown_as_no_activity),
		TEST(survivors_name_their_holder),
		TEST(a_finding_from_the_scan_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
