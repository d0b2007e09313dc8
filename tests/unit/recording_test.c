// SPDX-License-Identifier: BSD-2-Clause
/* What is written comes back, however much is merged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <sys/stat.h>
#include <unistd.h>

#include "recording/reader.h"
#include "recording/writer.h"

#define STACKS 300
#define TYPES 4
#define WORKERS 3
#define MAX_BYTES 900000

struct world {
	unsigned int seed;
	char path[64];
	struct catalog *catalog;
	struct writer *writer;
	u32 types[TYPES];
	int second;
	struct counts truth[STACKS][TYPES];
	u64 born_by[1000]; /* by the end of each second */
	u64 born_in_pid[1000];
	u64 id_calls, cpu_ns, lost, longest_ns;
};

static u32 draw(struct world *world, u32 limit)
{
	return rand_r(&world->seed) % limit;
}

static int set_up(void **state)
{
	struct world *world = calloc(1, sizeof(*world));

	world->seed = 4;
	strcpy(world->path, "/dev/shm/objsnoop-test-XXXXXX");
	close(mkstemp(world->path));
	world->catalog = catalog__new();
	for (int i = 0; i < TYPES; i++)
		world->types[i] = catalog__add_name(world->catalog, (char[]){ 'A' + i, 0 });
	for (u32 i = 1; i < STACKS; i++) {
		struct frame frame = { world->types[0], world->types[1], (s32)i, 1, i % 2 };

		catalog__add_stack(world->catalog, draw(world, i),
				   catalog__add_frame(world->catalog, &frame));
	}
	*state = world;
	return writer__new(world->path, MODE_SAMPLED, MAX_BYTES, &world->writer);
}

static int tear_down(void **state)
{
	struct world *world = *state;

	writer__free(world->writer);
	unlink(world->path);
	catalog__free(world->catalog);
	free(world);
	return 0;
}

static void add_births(struct world *world, struct profile *interval, u32 pid)
{
	u32 stack = draw(world, STACKS), type = draw(world, TYPES);
	struct cell *cell =
		table__get(&interval->cells, &(struct cell_key){ stack, world->types[type], pid });
	u64 born = 1 + ((u64)draw(world, 1000) << draw(world, 28));
	struct counts counts = { born,	   born - !stack, born / 2, born / 3,	 born * 9,
				 born * 9, born / 4,	  born / 5, .samples = 1 };

	counts.lifetimes[draw(world, LIFETIME_BUCKETS)] = counts.died;
	counts__add(&cell->counts, &counts);
	counts__add(&world->truth[stack][type], &counts);
	world->born_by[world->second] += born;
	world->born_in_pid[pid] += born;
}

/* Every ten seconds one worker gives way to a new one. */
static void record_second(struct world *world)
{
	struct profile interval;

	profile__init(&interval, MODE_SAMPLED);
	interval.start = 1e9 + world->second;
	interval.seconds = 1;
	world->born_by[world->second] = world->second ? world->born_by[world->second - 1] : 0;
	for (u32 worker = 0; worker < WORKERS; worker++) {
		u32 pid = 1 + world->second / 10 + worker;
		struct process_info *process = table__get(&interval.processes, &pid);
		struct id_key key = { .verdict = ID_REUSE, .pid = pid, .stack = draw(world, 3) };
		struct id_cell *ids = table__get(&interval.ids, &key);
		u64 pause = draw(world, 1000000);

		process->running = worker || world->second % 10 != 9;
		world->cpu_ns += process->cpu_ns = draw(world, 1000000);
		world->lost += process->losses[draw(world, LOSS_COUNT)] = draw(world, 2);
		world->id_calls += ids->calls = 1 + draw(world, 9);
		process->collections[2] = (struct collections){ 1, pause, pause };
		world->longest_ns = pause > world->longest_ns ? pause : world->longest_ns;
		for (int i = 0; i < 50; i++)
			add_births(world, &interval, pid);
	}
	assert_int_equal(writer__append(world->writer, world->catalog, &interval), 0);
	profile__clear(&interval);
	world->second++;
}

static off_t size_after(struct world *world, int seconds)
{
	struct stat file;

	while (world->second < seconds)
		record_second(world);
	assert_int_equal(stat(world->path, &file), 0);
	return file.st_size;
}

static u64 born_in(const struct profile *profile)
{
	const struct cell *cell;
	u64 born = 0;

	table__for_each(&profile->cells, cell)
		born += cell->counts.born;
	return born;
}

static void check_totals(struct world *world)
{
	struct recording recording;
	struct process_info usage;
	const struct id_cell *ids;
	const struct cell *cell;
	u64 calls = 0, born = 0;

	assert_int_equal(recording__read(&recording, world->path, &(struct recording_query){ 0 }),
			 0);
	assert_int_equal(recording.span.cells.count, STACKS * TYPES);
	table__for_each(&recording.span.cells, cell)
		assert_memory_equal(
			&cell->counts,
			&world->truth[cell->key.stack][cell->key.type - world->types[0]],
			sizeof(cell->counts));
	table__for_each(&recording.span.ids, ids)
		calls += ids->calls;
	for (size_t i = 0; i < recording.timeline.count; i++)
		born += recording.timeline.moments[i].born;
	usage = profile__usage(&recording.span);
	assert_int_equal(calls, world->id_calls);
	assert_int_equal(born, world->born_by[world->second - 1]);
	assert_int_equal(usage.cpu_ns, world->cpu_ns);
	assert_int_equal(usage.collections[2].count, WORKERS * world->second);
	assert_int_equal(usage.collections[2].longest_ns, world->longest_ns);
	assert_int_equal(profile__lost(&recording.span), world->lost);
	assert_true(recording.span.seconds == world->second && recording.span.start == 1e9);
	assert_in_range(recording.timeline.count, 200, 240);
	recording__clear(&recording);
}

static void check_ranges(struct world *world)
{
	for (int i = 0; i < 20; i++) {
		struct recording_query query = { .from = draw(world, world->second) };
		struct recording recording;
		int from, to;

		query.to = query.from + 1 + draw(world, world->second - (int)query.from);
		assert_int_equal(recording__read(&recording, world->path, &query), 0);
		from = (int)recording.from;
		to = from + (int)recording.span.seconds;
		assert_true(from < query.to + 0.1 * from && to > query.from);
		assert_int_equal(born_in(recording.total), world->born_by[to - 1]);
		assert_int_equal(born_in(&recording.span),
				 world->born_by[to - 1] - (from ? world->born_by[from - 1] : 0));
		recording__clear(&recording);
	}
}

static void check_processes(struct world *world)
{
	struct recording_query query = { .by_process = true };
	struct recording recording;
	const struct cell *cell;

	assert_int_equal(recording__read(&recording, world->path, &query), 0);
	assert_int_equal(recording.span.cells.count, (world->second - 1) / 10 + WORKERS);
	table__for_each(&recording.span.cells, cell)
		assert_int_equal(cell->counts.born, world->born_in_pid[cell->key.pid]);
	/* Each worker leaves survivors, which end with it. */
	for (u32 pid = 1; pid < (u32)world->second / 10; pid++) {
		s64 left = 0;

		for (size_t i = 0; i < recording.timeline.change_count; i++)
			if (recording.timeline.changes[i].by.key.pid == pid)
				left += recording.timeline.changes[i].by.objects;
		assert_int_equal(left, 0);
	}
	recording__clear(&recording);
}

static void merging_loses_nothing_and_bounds_the_file(void **state)
{
	assert_in_range(size_after(*state, 500), MAX_BYTES * 0.8, MAX_BYTES * 1.1);
	check_totals(*state);
	check_ranges(*state);
	check_processes(*state);
}

static void a_lost_look_keeps_the_known_holder(void **state)
{
	static const char *const paths[] = { "<held from C> -> A", "log -> A",
					     "<held from C> -> A" };
	struct recording_query whole = { 0 };
	struct world *world = *state;
	struct recording recording;
	const struct holder *kept;
	struct profile total;

	profile__init(&total, MODE_SAMPLED);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct profile interval;
		struct holder *holder;

		profile__init(&interval, MODE_SAMPLED);
		holder = table__get(&interval.holders, &(struct cell_key){ 1, 1, 1 });
		holder->path = catalog__add_name(world->catalog, paths[i]);
		assert_int_equal(writer__append(world->writer, world->catalog, &interval), 0);
		profile__keep_named_holders(&interval, &total, world->catalog);
		assert_int_equal(profile__add(&total, &interval), 0);
		profile__clear(&interval);
	}
	kept = total.holders.items;
	assert_string_equal(catalog__name(world->catalog, kept->path), "log -> A");
	profile__clear(&total);
	assert_int_equal(recording__read(&recording, world->path, &whole), 0);
	kept = recording.span.holders.items;
	assert_string_equal(catalog__name(recording.catalog, kept->path), "log -> A");
	recording__clear(&recording);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_lost_look_keeps_the_known_holder, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(merging_loses_nothing_and_bounds_the_file, set_up,
						tear_down),
	};

	return cmocka_run_group_tests_name("recording", tests, NULL, NULL);
}
