// SPDX-License-Identifier: BSD-2-Clause
/* The life of a watched object, and the search for the line that leaks it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "life.h"
#include "model/balance.h"

#define OBJECT 0x7f0000001040ULL
#define LINK 0x7f0000002080ULL
#define TRACKED 0x7f0000003000ULL

static const struct py_layout layout = { .minor = 14 };

static s64 write_word(struct life *life, u64 word, u64 gc_next)
{
	return life__step(life, &layout,
			  &(struct life_write){ .gc_next = gc_next,
						.header.words[0] = word,
						.stored_one = word == 1 });
}

static void a_link_in_place_of_the_zero_is_a_death(void **state)
{
	struct life life = { .object = OBJECT, .count = 1 };

	(void)state;
	assert_int_equal(write_word(&life, LINK, 0), -1);
	assert_int_equal(life.stage, LIFE_DEAD);
	assert_int_equal(write_word(&life, 1, 0), 0);
	assert_int_equal(life.count, 0);
}

static void a_finalizer_revives_but_a_birth_does_not(void **state)
{
	struct life life = {
		.object = OBJECT, .count = 1, .has_finalizer = true, .has_gc_header = true
	};

	(void)state;
	assert_int_equal(write_word(&life, 0, TRACKED), -1);
	assert_int_equal(write_word(&life, 1, TRACKED), 1);
	assert_int_equal(life.stage, LIFE_ALIVE);
	assert_int_equal(write_word(&life, 0, TRACKED), -1);
	assert_int_equal(write_word(&life, 1, 0), 0);
	assert_int_equal(life.stage, LIFE_DEAD);
}

static void only_a_second_store_of_one_is_a_resize(void **state)
{
	struct life life = { .object = OBJECT, .count = 1, .resizable = true, .newborn = true };

	(void)state;
	assert_int_equal(write_word(&life, 1, 0), 0);
	assert_int_equal(life.stage, LIFE_ALIVE);
	assert_int_equal(write_word(&life, 1, 0), 0);
	assert_int_equal(life.stage, LIFE_RESIZED);
}

static void becoming_immortal_is_no_increment(void **state)
{
	struct life life = { .object = OBJECT, .count = 3 };

	(void)state;
	assert_int_equal(write_word(&life, 0xc0000000, 0), 0);
	assert_int_equal(life.stage, LIFE_IMMORTAL);
}

struct scene {
	struct catalog *catalog;
	struct balance balance;
};

static void add(struct scene *scene, int line, s64 delta, enum reason reason, bool extension)
{
	u32 frame = catalog__add_frame(scene->catalog, &(struct frame){ .line = line });
	struct refcount_change change = { .delta = delta,
					  .stack = catalog__add_stack(scene->catalog, 0, frame),
					  .reason = reason,
					  .extension.library = extension };

	assert_int_equal(balance__add(&scene->balance, scene->catalog, &change), 0);
}

/* Pairs of innocent lines, some far busier than the leak, and one of them just as busy. */
static void check_random_program(unsigned int seed)
{
	struct scene scene = { .catalog = catalog__new() };
	s64 leaked = 100 + rand_r(&seed) % 1000;
	int pairs = 1 + rand_r(&seed) % 8, leak_at = rand_r(&seed) % pairs;
	struct balance_line *lines;

	balance__init(&scene.balance);
	for (int i = 0; i < pairs; i++) {
		s64 amount = i ? 1 + rand_r(&seed) % 5000 : leaked;
		bool local = rand_r(&seed) % 2;

		if (i == leak_at)
			add(&scene, 1, leaked, REASON_TAKEN, true);
		add(&scene, 10 + i, amount, local ? REASON_BOUND_LOCAL : REASON_CONTAINED, false);
		add(&scene, local ? 100 : 200 + i, -amount,
		    local ? REASON_LEFT_SCOPE : REASON_REMOVED, false);
	}
	lines = balance__settle(&scene.balance, scene.catalog);
	assert_int_equal(catalog__frame(scene.catalog, lines[0].key.frame).line, 1);
	assert_int_equal(lines[0].kept, leaked);
	assert_int_equal(lines[1].kept, 0);
	assert_false(lines[1].tied);
	free(lines);
	balance__clear(&scene.balance);
	catalog__free(scene.catalog);
}

static void the_leak_is_found_among_innocent_pairs(void **state)
{
	(void)state;
	for (unsigned int seed = 0; seed < 500; seed++)
		check_random_program(seed);
}

static void lines_that_the_counts_cannot_tell_apart_are_tied(void **state)
{
	struct scene scene = { .catalog = catalog__new() };
	struct balance_line *lines;

	(void)state;
	balance__init(&scene.balance);
	add(&scene, 1, 100, REASON_CONTAINED, false);
	add(&scene, 2, 100, REASON_CONTAINED, false);
	add(&scene, 3, -100, REASON_REMOVED, false);
	lines = balance__settle(&scene.balance, scene.catalog);
	assert_int_equal(lines[0].kept, 100);
	assert_true(lines[1].tied);
	free(lines);
	balance__clear(&scene.balance);
	catalog__free(scene.catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_in_place_of_the_zero_is_a_death),
		cmocka_unit_test(a_finalizer_revives_but_a_birth_does_not),
		cmocka_unit_test(only_a_second_store_of_one_is_a_resize),
		cmocka_unit_test(becoming_immortal_is_no_increment),
		cmocka_unit_test(the_leak_is_found_among_innocent_pairs),
		cmocka_unit_test(lines_that_the_counts_cannot_tell_apart_are_tied),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
