// SPDX-License-Identifier: BSD-2-Clause
#include "output/prometheus.h"

#include <string.h>

#include "output/format.h"

#define for_each_group(fleet, group)                                                       \
	for ((group) = (fleet)->groups; (group) < (fleet)->groups + MAX_GROUPS; (group)++) \
		if ((group)->series_count)

struct family {
	const char *name;
	const char *help;
	u32 unknown;
};

enum group_figure {
	GROUP_PROCESSES,
	GROUP_RSS,
	GROUP_CPU,
	GROUP_PROBES,
	GROUP_GATE,
	GROUP_FIGURES,
};

/* clang-format off */
static const struct family tallies[TALLIES] = {
	[TALLY_BORN] = { "births_total", "Objects born.", 0 },
	[TALLY_DIED] = { "deaths_total", "Objects that died.", 0 },
	[TALLY_TEMPORARY] = { "temporaries_total", "Objects that died within 64 births of their own.", 0 },
	[TALLY_FREED_BY_GC] = { "freed_by_gc_total", "Objects that the cycle collector freed.", UNKNOWN_GC },
	[TALLY_BYTES] = { "allocated_bytes_total", "Bytes allocated.", UNKNOWN_BYTES },
	[TALLY_FREELIST_HITS] = { "freelist_hits_total", "Births that a freelist served.", UNKNOWN_FREELIST },
	[TALLY_FREELIST_MISSES] = { "freelist_misses_total", "Births that found their freelist empty.", UNKNOWN_FREELIST },
	[TALLY_REUSES] = { "id_reuses_total", "Calls of id() that gave a dead object's id; a lower bound if sampled.", 0 },
	[TALLY_COLLISIONS] = { "id_collisions_total", "Reuses while the old id was still held; a lower bound if sampled.", 0 },
	[TALLY_ALIVE] = { "alive_objects", "Objects born while traced that are alive.", 0 },
	[TALLY_ALIVE_BYTES] = { "alive_bytes", "Bytes allocated while traced that are in use.", UNKNOWN_BYTES },
};

static const struct family group_figures[GROUP_FIGURES] = {
	[GROUP_PROCESSES] = { "processes", "Processes being traced.", 0 },
	[GROUP_RSS] = { "target_resident_bytes", "Their resident memory.", 0 },
	[GROUP_CPU] = { "target_cpu_seconds_total", "CPU time of the traced processes.", 0 },
	[GROUP_PROBES] = { "probe_seconds_total", "The part of it that probe hits took, estimated.", 0 },
	[GROUP_GATE] = { "gate_seconds_total", "The part of it that the gate took, estimated.", 0 },
};
/* clang-format on */

struct page {
	FILE *out;
	const struct catalog *catalog;
	const struct fleet *fleet;
	const char *name; /* of the family being written */
};

static void put_family(struct page *page, const char *name, const char *help)
{
	page->name = name;
	fprintf(page->out, "# HELP objsnoop_%s %s\n# TYPE objsnoop_%s %s\n", name, help, name,
		strstr(name, "_total") ? "counter" : "gauge");
}

/* Two names must never become one label, so nothing is cut or dropped. */
static void put_label_value(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\\' || *text == '"' || *text == '\n')
			putc_unlocked('\\', out);
		putc_unlocked(*text == '\n' ? 'n' : *text, out);
	}
}

static void put_sample(struct page *page, const struct group *group, const char *label,
		       const char *text, double value)
{
	FILE *out = page->out;

	fprintf(out, "objsnoop_%s{service=\"", page->name);
	put_label_value(out, group == page->fleet->groups
				     ? OTHER_LABEL
				     : catalog__name(page->catalog, group->service));
	fputs("\",container=\"", out);
	put_label_value(out, catalog__name(page->catalog, group->container));
	if (label) {
		fprintf(out, "\",%s=\"", label);
		put_label_value(out, text);
	}
	fprintf(out, "\"} %.15g\n", value);
}

/* A figure that may be unknown has no series until it is more than nothing. */
static bool is_unknown(const struct page *page, u32 unknown, u64 value)
{
	return page->fleet->unknown & unknown && !value;
}

static void put_tally(struct page *page, enum tally tally)
{
	const struct group *group;

	put_family(page, tallies[tally].name, tallies[tally].help);
	for_each_group(page->fleet, group) {
		for (int i = 0; i < group->series_count; i++) {
			const struct type_series *series = &group->series[i];

			if (!is_unknown(page, tallies[tally].unknown, series->tallies[tally]))
				put_sample(page, group, "type",
					   i ? catalog__name(page->catalog, series->type)
					     : OTHER_LABEL,
					   (double)series->tallies[tally]);
		}
	}
}

static void put_group_figure(struct page *page, enum group_figure figure)
{
	const struct group *group;

	put_family(page, group_figures[figure].name, group_figures[figure].help);
	for_each_group(page->fleet, group) {
		const double values[GROUP_FIGURES] = {
			[GROUP_PROCESSES] = group->running,
			[GROUP_RSS] = (double)group->usage.rss,
			[GROUP_CPU] = (double)group->usage.cpu_ns / NS_PER_SECOND,
			[GROUP_PROBES] = (double)group->usage.probe_ns / NS_PER_SECOND,
			[GROUP_GATE] = (double)group->usage.gate_ns / NS_PER_SECOND,
		};

		put_sample(page, group, NULL, NULL, values[figure]);
	}
}

static void put_collections(struct page *page, bool pauses)
{
	const struct group *group;

	if (pauses)
		put_family(page, "gc_pause_seconds_total", "Time that collections took.");
	else
		put_family(page, "gc_collections_total", "Runs of the cycle collector.");
	for_each_group(page->fleet, group) {
		for (int generation = 0; generation < GENERATIONS; generation++) {
			const struct collections *runs = &group->usage.collections[generation];

			if (!is_unknown(page, UNKNOWN_GC, runs->count))
				put_sample(page, group, "generation", format_count(generation).text,
					   pauses ? (double)runs->pause_ns / NS_PER_SECOND
						  : (double)runs->count);
		}
	}
}

static void put_losses(struct page *page)
{
	const struct group *group;

	put_family(page, "lost_total", "Events that the other figures lack.");
	for_each_group(page->fleet, group) {
		for (int loss = 0; loss < LOSS_COUNT; loss++)
			put_sample(page, group, "cause", loss_name(loss),
				   (double)group->usage.losses[loss]);
	}
}

static void put_own(struct page *page, const char *name, const char *help, double value)
{
	put_family(page, name, help);
	fprintf(page->out, "objsnoop_%s %.15g\n", name, value);
}

void prometheus_metrics(FILE *out, const struct catalog *catalog, const struct fleet *fleet,
			const struct own_usage *own)
{
	struct page page = { out, catalog, fleet, NULL };

	for (int tally = 0; tally < TALLIES; tally++)
		put_tally(&page, tally);
	put_collections(&page, false);
	put_collections(&page, true);
	for (int figure = 0; figure < GROUP_FIGURES; figure++)
		put_group_figure(&page, figure);
	put_losses(&page);
	put_own(&page, "refused_processes_total", "Python processes that could not be traced.",
		(double)own->refused);
	put_own(&page, "own_cpu_seconds_total", "CPU time of objsnoop itself.",
		(double)own->cpu_ns / NS_PER_SECOND);
	put_own(&page, "own_resident_bytes", "Resident memory of objsnoop itself.",
		(double)own->rss);
	put_own(&page, "sampled", "1 if counts are estimates from samples.",
		fleet->mode == MODE_SAMPLED);
	put_own(&page, "last_update_timestamp_seconds", "When the figures last changed.",
		fleet->updated);
}
