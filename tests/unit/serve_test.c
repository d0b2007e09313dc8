// SPDX-License-Identifier: BSD-2-Clause
/* Labels, selectors, and totals over processes that come and go. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <arpa/inet.h>

#include "model/fleet.h"
#include "serve/identity.h"
#include "serve/listener.h"
#include "serve/selector.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define IDENTITY(cgroup, cmdline, environment)                                                    \
	identity_from(&(struct process_texts){ cgroup, cmdline, sizeof(cmdline) - 1, environment, \
					       sizeof(environment) - 1 })
#define SERVICE(cmdline) IDENTITY("0::/\n", cmdline, "").service

static void a_service_is_named_by_its_command(void **state)
{
	(void)state;
	assert_string_equal(SERVICE("/venv/bin/python3.12\0/venv/bin/gunicorn\0shop.wsgi\0"),
			    "gunicorn");
	assert_string_equal(SERVICE("python\0-u\0-X\0dev\0-m\0celery\0worker\0"), "celery");
	assert_string_equal(SERVICE("python\0-umhttp.server\0"), "http.server");
	assert_string_equal(SERVICE("python3\0jobs/näch tlich.py\0--id=7\0"), "näch tlich");
	assert_string_equal(SERVICE("python3\0-c\0secret()\0"), "python");
	assert_string_equal(SERVICE("python3\0-X\0"), "python");
	assert_string_equal(SERVICE("gunicorn: worker [shop/wsgi]\0\0\0"), "gunicorn");
	assert_string_equal(SERVICE("/usr/bin/uwsgi\0--ini\0a.ini\0"), "uwsgi");
	assert_string_equal(SERVICE(""), "python");
}

static void units_and_containers_name_it_better(void **state)
{
	struct identity pod = IDENTITY("0::/system.slice/k3s.service/cri-containerd-" ID ".scope\n",
				       "python\0app.py\0", "");

	(void)state;
	assert_string_equal(pod.container, "0123456789ab");
	assert_string_equal(pod.service, "app");
	assert_string_equal(IDENTITY("0::/system.slice/shop@3.service\n", "python\0", "").service,
			    "shop");
	assert_string_equal(IDENTITY("0::/user.slice/user@1000.service/app.slice/a.scope\n",
				     "python\0b.py\0", "")
				    .service,
			    "b");
	assert_string_equal(
		IDENTITY("0::/a.service\n", "python\0", "A=1\0OTEL_SERVICE_NAME=pay\0").service,
		"pay");
}

static void cgroups_match_by_whole_names(void **state)
{
	const char *text = "1:cpu:/\n0::/system.slice/shop.service/web\n";

	(void)state;
	assert_true(in_cgroup(text, "/system.slice"));
	assert_true(in_cgroup(text, "/sys/fs/cgroup/system.slice/shop.service/"));
	assert_true(in_cgroup(text, "shop.service"));
	assert_true(in_cgroup("0::/../../kubepods/a\n", "/kubepods"));
	assert_false(in_cgroup(text, "/shop.service"));
	assert_false(in_cgroup(text, "/system.slice/shop"));
	assert_false(in_cgroup(text, "hop.service"));
}

static void a_selector_of_everything_is_refused(void **state)
{
	static const char *const patterns[] = { "", ".*", "celery|" };
	static const char *const cgroups[] = { "", "/", "/sys/fs/cgroup/" };
	struct selector selector;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		assert_int_not_equal(selector__init(&selector, false, &patterns[i], 1, NULL, 0), 0);
		selector__clear(&selector);
		assert_int_not_equal(selector__init(&selector, false, NULL, 0, &cgroups[i], 1), 0);
		selector__clear(&selector);
	}
}

static void only_a_named_address_leaves_loopback(void **state)
{
	static const char *const loopback[] = { NULL, "80", ":80", "LocalHost:80" };
	static const char *const wrong[] = { "",	 "0.0.0.0", "::1:80", "a:80",
					     "1.2.3.4:", ":65536",  ":-1" };
	struct sockaddr_storage address;
	const struct sockaddr_in *four = (const struct sockaddr_in *)&address;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(loopback); i++) {
		assert_int_equal(parse_listen_address(loopback[i], &address), 0);
		assert_int_equal(ntohl(four->sin_addr.s_addr), INADDR_LOOPBACK);
		assert_int_equal(ntohs(four->sin_port), i ? 80 : DEFAULT_PORT);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_not_equal(parse_listen_address(wrong[i], &address), 0);
	assert_int_equal(parse_listen_address("[::1]:80", &address), 0);
	assert_int_equal(address.ss_family, AF_INET6);
}

static s64 sum_of(const struct fleet *fleet, enum tally tally)
{
	s64 sum = 0;

	for (int group = 0; group < MAX_GROUPS; group++)
		for (int i = 0; i < fleet->groups[group].series_count; i++)
			sum += fleet->groups[group].series[i].tallies[tally];
	return sum;
}

static void assert_no_counter_fell(const struct fleet *before, const struct fleet *after)
{
	for (int group = 0; group < MAX_GROUPS; group++) {
		for (int i = 0; i < before->groups[group].series_count; i++) {
			const struct type_series *old = &before->groups[group].series[i];
			const struct type_series *now = &after->groups[group].series[i];

			assert_int_equal(old->type, now->type);
			for (int tally = 0; tally < TALLY_ALIVE; tally++)
				assert_true(now->tallies[tally] >= old->tallies[tally]);
		}
	}
}

/* More services, types and stacks than there is room for, in workers that live for 5 seconds. */
static void totals_hold_as_workers_come_and_go(void **state)
{
	static struct fleet fleet, before;
	s64 born = 0, alive[100] = { 0 }, heap_born = 0;
	struct table heap = HEAP_TABLE;
	const struct heap_entry *entry;
	unsigned int seed = 9;

	(void)state;
	fleet__init(&fleet);
	for (u32 second = 0; second < 100; second++) {
		struct profile interval;
		s64 alive_now = 0;

		profile__init(&interval, MODE_SAMPLED);
		interval.seconds = 1;
		for (u32 worker = 0; worker < ARRAY_SIZE(alive); worker++) {
			u32 pid = 1 + worker + 100 * ((second + worker) / 5);
			struct process_info *process = table__get(&interval.processes, &pid);

			process->service = 1 + worker;
			process->running = (second + worker) % 5 != 4;
			for (int i = 0; i < 20; i++) {
				struct cell_key key = { rand_r(&seed), 1 + rand_r(&seed) % 60,
							pid };
				struct cell *cell = table__get(&interval.cells, &key);
				int count = 1 + rand_r(&seed) % 100000;

				cell->counts.born += count;
				cell->counts.died += count / 2;
				born += count;
				alive[worker] += count - count / 2;
			}
			alive[worker] *= process->running;
			alive_now += alive[worker];
		}
		before = fleet;
		assert_int_equal(fleet__add(&fleet, &interval), 0);
		assert_no_counter_fell(&before, &fleet);
		assert_int_equal(sum_of(&fleet, TALLY_BORN), born);
		assert_int_equal(sum_of(&fleet, TALLY_ALIVE), alive_now);
		assert_in_range(fleet.members.count, 0, 100);
		assert_in_range(fleet.alive.count, 0, 100 * 20 * 5);
		profile__clear(&interval);
	}
	assert_in_range(fleet.allocated.count, MAX_ALLOCATIONS, MAX_ALLOCATIONS + 60 * MAX_GROUPS);
	assert_int_equal(fleet__snapshot(&fleet, &heap, 1), 0);
	table__for_each(&heap, entry)
		heap_born += entry->allocated_objects;
	assert_int_equal(heap_born, born);
	table__clear(&heap);
	fleet__clear(&fleet);
}

static void a_long_ended_service_makes_room(void **state)
{
	static struct fleet fleet;

	(void)state;
	fleet__init(&fleet);
	for (u32 pid = 1; pid < 3 * MAX_GROUPS; pid++) {
		struct profile interval;

		profile__init(&interval, MODE_SAMPLED);
		interval.seconds = 60;
		((struct process_info *)table__get(&interval.processes, &pid))->container = pid;
		assert_int_equal(fleet__add(&fleet, &interval), 0);
		profile__clear(&interval);
	}
	assert_int_equal(fleet.groups[0].series_count, 0);
	fleet__clear(&fleet);
}

static void a_process_without_labels_makes_no_service(void **state)
{
	static struct fleet fleet;
	struct profile interval;

	(void)state;
	fleet__init(&fleet);
	profile__init(&interval, MODE_SAMPLED);
	((struct process_info *)table__get(&interval.processes, &(u32){ 7 }))->losses[LOSS_GAP] = 3;
	assert_int_equal(fleet__add(&fleet, &interval), 0);
	assert_int_equal(fleet.groups[0].usage.losses[LOSS_GAP], 3);
	assert_int_equal(fleet.groups[1].series_count, 0);
	profile__clear(&interval);
	fleet__clear(&fleet);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_service_is_named_by_its_command),
		cmocka_unit_test(units_and_containers_name_it_better),
		cmocka_unit_test(cgroups_match_by_whole_names),
		cmocka_unit_test(a_selector_of_everything_is_refused),
		cmocka_unit_test(only_a_named_address_leaves_loopback),
		cmocka_unit_test(totals_hold_as_workers_come_and_go),
		cmocka_unit_test(a_long_ended_service_makes_room),
		cmocka_unit_test(a_process_without_labels_makes_no_service),
	};

	return cmocka_run_group_tests_name("serve", tests, NULL, NULL);
}
