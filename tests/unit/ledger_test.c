/* SPDX-License-Identifier: BSD-2-Clause */
/* The ledger against a simulated heap that knows the truth, and hides some of it. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "model/ledger.h"

#define PLACES 200
#define LINES 5
#define STEPS 20000
#define TYPE 0x1000

struct object {
	bool alive;
	u32 line;
	u32 weight;
	u64 size;
	u64 clock;
};

struct world {
	unsigned int seed;
	bool hides_deaths;
	u64 clock;
	u64 time;
	struct object heap[PLACES];
	struct counts truth[LINES];
	struct profile profile;
	struct ledger ledger;
};

static u32 draw(struct world *world, u32 limit)
{
	return rand_r(&world->seed) % limit;
}

static u64 address_of(const struct world *world, const struct object *object)
{
	return 0x7f0000000000 + 64 * (object - world->heap);
}

static void tell(struct world *world, const struct object *object, struct event event)
{
	event.object = address_of(world, object);
	event.clock = world->clock;
	event.time = world->time += 100;
	event.size = object->size;
	event.weight = object->weight;
	ledger__apply(&world->ledger, &event, &(struct origin){ object->line, 1, TYPE });
}

static void bear(struct world *world, struct object *object)
{
	bool recycled = draw(world, 2);
	struct counts *truth;

	*object = (struct object){ true, draw(world, LINES), 1 + draw(world, 3),
				   16 + draw(world, 99), ++world->clock };
	truth = &world->truth[object->line];
	truth->born += object->weight;
	truth->bytes += object->size * object->weight;
	truth->freelist_hits += recycled ? object->weight : 0;
	tell(world, object,
	     (struct event){ .kind = EVENT_BIRTH, .flags = recycled ? FLAG_FREELIST_HIT : 0 });
}

static void end_life(struct world *world, struct object *object)
{
	struct counts *truth = &world->truth[object->line];

	object->alive = false;
	truth->died += object->weight;
	truth->freed_bytes += object->size * object->weight;
	truth->temporary += world->clock - object->clock <= TEMPORARY_BIRTHS ? object->weight : 0;
	if (!world->hides_deaths || draw(world, 2))
		tell(world, object,
		     (struct event){ .kind = EVENT_DEATH,
				     .flags = draw(world, 2) ? FLAG_MAY_REVIVE : 0 });
}

static void resize(struct world *world, struct object *from, struct object *to)
{
	struct object moved = *from;
	u64 growth = draw(world, 50);

	world->truth[moved.line].bytes += growth * moved.weight;
	moved.size += growth;
	from->alive = false;
	*to = moved;
	tell(world, to, (struct event){ .kind = EVENT_RESIZE, .other = address_of(world, from) });
}

static void sweep(struct world *world)
{
	for (const struct object *object = world->heap; object < world->heap + PLACES; object++) {
		struct tenant *tenant = ledger__find(&world->ledger, address_of(world, object));

		assert_true(tenant || !object->alive);
		if (object->alive)
			ledger__found_alive(tenant, true);
		else if (tenant)
			ledger__found_dead(&world->ledger, tenant, 0, world->time);
	}
}

static void step(struct world *world)
{
	struct object *object = &world->heap[draw(world, PLACES)];
	struct object *other = &world->heap[draw(world, PLACES)];
	u32 action = draw(world, 100);

	if (!object->alive)
		bear(world, object);
	else if (action < 70)
		end_life(world, object);
	else if (action < 90)
		resize(world, object, other->alive ? object : other);
	else if (action < 99)
		tell(world, object,
		     (struct event){ .kind = EVENT_DEATH, .flags = FLAG_MAY_REVIVE });
	else
		sweep(world);
}

static const struct counts *counted(const struct world *world, u32 line)
{
	const struct cell *cell =
		table__find(&world->profile.cells, &(struct cell_key){ line, 1, 7 });

	assert_non_null(cell);
	return &cell->counts;
}

static void start(struct world *world, unsigned int seed, bool hides_deaths)
{
	*world = (struct world){ .seed = seed, .hides_deaths = hides_deaths };
	profile__init(&world->profile, MODE_EXACT);
	ledger__init(&world->ledger, &world->profile, 7, NULL);
	for (int i = 0; i < STEPS; i++)
		step(world);
	sweep(world);
}

static void check_and_finish(struct world *world)
{
	ledger__close(&world->ledger);
	for (u32 line = 0; line < LINES; line++) {
		const struct counts *ours = counted(world, line), *truth = &world->truth[line];

		assert_int_equal(ours->born, truth->born);
		assert_int_equal(ours->died, truth->died);
		assert_int_equal(ours->bytes, truth->bytes);
		assert_int_equal(ours->freelist_hits, truth->freelist_hits);
	}
	profile__clear(&world->profile);
}

static void counts_are_true_whether_or_not_deaths_are_seen(void **state)
{
	struct world world;

	(void)state;
	for (unsigned int seed = 0; seed < 20; seed++) {
		start(&world, seed, seed % 2);
		for (u32 line = 0; line < LINES; line++) {
			assert_int_equal(counted(&world, line)->freed_bytes,
					 world.truth[line].freed_bytes);
			if (!world.hides_deaths)
				assert_int_equal(counted(&world, line)->temporary,
						 world.truth[line].temporary);
		}
		check_and_finish(&world);
	}
}

static void merged_survivors_take_all_their_weight_and_bytes_to_the_grave(void **state)
{
	struct object *kept[LINES] = { 0 };
	struct world world;

	(void)state;
	start(&world, 99, false);
	for (struct object *object = world.heap; object < world.heap + PLACES; object++) {
		if (object->alive && !kept[object->line])
			kept[object->line] = object;
		else if (object->alive)
			ledger__merge(
				&world.ledger,
				ledger__find(&world.ledger, address_of(&world, kept[object->line])),
				ledger__find(&world.ledger, address_of(&world, object)));
	}
	assert_int_equal(world.ledger.tenants.count, LINES);
	for (u32 line = 0; line < LINES; line++) {
		tell(&world, kept[line], (struct event){ .kind = EVENT_DEATH });
		assert_int_equal(counts__alive_bytes(counted(&world, line)), 0);
		world.truth[line].died = world.truth[line].born;
	}
	check_and_finish(&world);
}

static void a_header_is_not_trusted_in_the_middle_of_a_birth_or_resize(void **state)
{
	struct world world = { 0 };
	struct tenant *first;

	(void)state;
	profile__init(&world.profile, MODE_EXACT);
	ledger__init(&world.ledger, &world.profile, 7, NULL);
	bear(&world, &world.heap[0]);
	first = ledger__find(&world.ledger, address_of(&world, world.heap));
	assert_false(ledger__can_judge(&world.ledger, first, world.time));
	assert_true(ledger__can_judge(&world.ledger, first, world.time + NS_PER_SECOND));
	tell(&world, &world.heap[0], (struct event){ .kind = EVENT_MOVING });
	assert_false(ledger__can_judge(&world.ledger, first, world.time + NS_PER_SECOND));
	ledger__close(&world.ledger);
	profile__clear(&world.profile);
}

static void the_variance_is_that_of_repeated_sampling(void **state)
{
	const int runs = 2000, births = 1000;
	double squared_errors = 0, claimed = 0;
	struct world world = { .seed = 5 };

	(void)state;
	profile__init(&world.profile, MODE_SAMPLED);
	for (int run = 0; run < runs; run++) {
		ledger__init(&world.ledger, &world.profile, 7, NULL);
		for (int birth = 0; birth < births; birth++) {
			world.heap[0].weight = birth < births / 2 ? 1 : 50;
			if (!draw(&world, world.heap[0].weight))
				tell(&world, world.heap, (struct event){ .kind = EVENT_BIRTH });
		}
		squared_errors += pow((double)counted(&world, 0)->born - births, 2);
		claimed += counted(&world, 0)->born_variance;
		ledger__close(&world.ledger);
		profile__clear(&world.profile);
	}
	assert_true(fabs(claimed / squared_errors - 1) < 0.1);
}

static void a_look_during_the_finalizer_does_not_undo_the_death(void **state)
{
	struct world world = { 0 };
	struct tenant *tenant;

	(void)state;
	profile__init(&world.profile, MODE_EXACT);
	ledger__init(&world.ledger, &world.profile, 7, NULL);
	bear(&world, world.heap);
	tell(&world, world.heap,
	     (struct event){ .kind = EVENT_DEATH,
			     .flags = FLAG_MAY_REVIVE | FLAG_BY_GC,
			     .other = world.time });
	tenant = ledger__find(&world.ledger, address_of(&world, world.heap));
	ledger__found_alive(tenant, false);
	ledger__found_dead(&world.ledger, tenant, 0, world.time);
	assert_int_equal(counted(&world, world.heap->line)->freed_by_gc, world.heap->weight);
	ledger__close(&world.ledger);
	profile__clear(&world.profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_true_whether_or_not_deaths_are_seen),
		cmocka_unit_test(merged_survivors_take_all_their_weight_and_bytes_to_the_grave),
		cmocka_unit_test(the_variance_is_that_of_repeated_sampling),
		cmocka_unit_test(a_look_during_the_finalizer_does_not_undo_the_death),
		cmocka_unit_test(a_header_is_not_trusted_in_the_middle_of_a_birth_or_resize),
	};

	return cmocka_run_group_tests_name("ledger", tests, NULL, NULL);
}
