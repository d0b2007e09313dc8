/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/json.h"

#include <math.h>
#include <stdint.h>

static void put_losses(struct jsonl *json, const struct process_info *usage)
{
	jsonl__open_object(json, "losses");
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (usage->losses[loss])
			jsonl__int(json, loss_name(loss), (s64)usage->losses[loss]);
	jsonl__close_object(json);
}

static void put_processes(struct jsonl *json, const struct profile *span)
{
	const struct process_info *process;

	jsonl__open_array(json, "pids");
	table__for_each(&span->processes, process)
		jsonl__int(json, NULL, process->pid);
	jsonl__close_array(json);
	jsonl__open_array(json, "processes");
	table__for_each(&span->processes, process) {
		jsonl__open_object(json, NULL);
		jsonl__int(json, "pid", process->pid);
		jsonl__name(json, "name", process->name);
		jsonl__name(json, "version", process->version);
		jsonl__bool(json, "running", process->running);
		jsonl__bool(json, "waiting", process->waiting);
		jsonl__int_if(json, "rss", process->rss, (s64)process->rss);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}

static void put_cost(struct jsonl *json, const struct view *view, const struct process_info *usage)
{
	jsonl__open_object(json, "cost");
	jsonl__real(json, "slowdown", view__slowdown(view) ?: NAN);
	jsonl__real(json, "cpu_seconds", (double)usage->cpu_ns / 1e9);
	jsonl__real(json, "probe_seconds", (double)usage->probe_ns / 1e9);
	jsonl__real(json, "gate_seconds", (double)usage->gate_ns / 1e9);
	jsonl__close_object(json);
}

void json_common_fields(struct jsonl *json, const struct view *view, int topics)
{
	const struct profile *span = view->span;
	struct process_info usage = profile__usage(span);
	struct caveats caveats;

	jsonl__bool(json, "exact", profile__exact(span));
	jsonl__int(json, "lost", (s64)profile__lost(span));
	jsonl__real(json, "seconds", span->seconds);
	jsonl__real(json, "start", span->start);
	jsonl__word(json, "mode", mode_name(span->mode));
	put_processes(json, span);
	jsonl__int_if(json, "rss", usage.rss, (s64)usage.rss);
	put_cost(json, view, &usage);
	put_losses(json, &usage);
	view__caveats(view, topics, &caveats);
	jsonl__open_array(json, "notes");
	for (int i = 0; i < caveats.count; i++)
		jsonl__string(json, NULL, caveats.list[i].text);
	jsonl__close_array(json);
}

static void put_counts(struct jsonl *json, const struct view *view, const struct row *row)
{
	const struct counts *counts = &row->counts;
	double lifetime = counts__median_lifetime_ns(counts);
	u32 known = ~view->span->unknown;

	jsonl__int(json, "born", (s64)counts->born);
	jsonl__int(json, "died", (s64)counts->died);
	jsonl__int(json, "alive", row->alive);
	jsonl__int(json, "temporary", (s64)counts->temporary);
	jsonl__int_if(json, "bytes", known & UNKNOWN_BYTES, (s64)counts->bytes);
	jsonl__int_if(json, "alive_bytes", known & UNKNOWN_BYTES, row->alive_bytes);
	jsonl__int_if(json, "freelist_hits", known & UNKNOWN_FREELIST, (s64)counts->freelist_hits);
	jsonl__int_if(json, "freelist_births", known & UNKNOWN_FREELIST,
		      (s64)counts->freelist_births);
	jsonl__int_if(json, "freed_by_gc", known & UNKNOWN_GC, (s64)counts->freed_by_gc);
	jsonl__int_if(json, "median_lifetime_ns", lifetime > 0, llround(lifetime));
	if (view->span->mode == MODE_SAMPLED) {
		jsonl__int(json, "samples", (s64)counts->samples);
		jsonl__int(json, "born_error", llround(sqrt(counts->born_variance)));
		jsonl__int(json, "bytes_error", llround(sqrt(counts->bytes_variance)));
		jsonl__bool(json, "rough", view__is_rough(view, counts));
	}
}

static void put_row(struct jsonl *json, const struct view *view, enum grouping by,
		    const struct row *row)
{
	const struct row_key *key = &row->key;

	jsonl__open_object(json, NULL);
	if (by == BY_PID) {
		jsonl__int(json, "pid", key->pid);
	} else if (by == BY_FUNCTION) {
		jsonl__name(json, "file", key->file);
		jsonl__name(json, "function", key->function);
	} else if (by != BY_TYPE) {
		jsonl__place(json, row_place(*key));
	}
	jsonl__name(json, "type", key->type);
	put_counts(json, view, row);
	if (row->via) {
		jsonl__open_object(json, "via");
		jsonl__place(json, catalog__frame(view->catalog, row->via));
		jsonl__close_object(json);
	}
	if (row->holder) {
		jsonl__name(json, "held_by", row->holder);
		jsonl__int(json, "example", (s64)row->example);
	}
	jsonl__close_object(json);
}

static bool is_active(const struct counts *counts)
{
	return counts->born || counts->died || counts->bytes || counts->freed_bytes;
}

int json_rows(struct jsonl *json, const char *key, const struct view *view, enum grouping by)
{
	size_t left = view->rows ? (size_t)view->rows : SIZE_MAX;
	struct rows rows;
	int err = view__rows(view, by, &rows);

	if (err)
		return err;
	jsonl__open_array(json, key);
	for (size_t i = 0; i < rows.count && left; i++) {
		if (is_active(&rows.list[i].counts)) {
			put_row(json, view, by, &rows.list[i]);
			left--;
		}
	}
	jsonl__close_array(json);
	rows__free(&rows);
	return 0;
}

static void put_collections(struct jsonl *json, const struct profile *span)
{
	struct process_info usage = profile__usage(span);

	if (span->unknown & UNKNOWN_GC) {
		jsonl__null(json, "collections");
		return;
	}
	jsonl__open_array(json, "collections");
	for (int generation = 0; generation < GENERATIONS; generation++) {
		const struct collections *runs = &usage.collections[generation];

		jsonl__open_object(json, NULL);
		jsonl__int(json, "generation", generation);
		jsonl__int(json, "count", (s64)runs->count);
		jsonl__int(json, "pause_ns", (s64)runs->pause_ns);
		jsonl__int_if(json, "longest_ns", runs->count, (s64)runs->longest_ns);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}

void json_id_totals(struct jsonl *json, const struct view *view, const struct id_counts *counts)
{
	jsonl__int(json, "id_calls", (s64)counts->calls);
	jsonl__int(json, "reuses", (s64)counts->reuses);
	jsonl__int(json, "collisions", (s64)counts->collisions);
	jsonl__int(json, "shared", (s64)counts->shared);
	jsonl__int(json, "ignored", (s64)counts->ignored);
	jsonl__bool(json, "ids_lower_bound", view->span->unknown & UNKNOWN_ID_TOTALS);
}

int json_profile_fields(struct jsonl *json, const struct view *view)
{
	struct row sum = view__sum(view);
	struct findings findings;
	int err = findings__build(&findings, view->catalog, &view->rules, view->span);

	json_common_fields(json, view, TOPIC_OBJECTS | TOPIC_IDS);
	put_counts(json, view, &sum);
	if (!err)
		json_id_totals(json, view, &findings.counts);
	findings__clear(&findings);
	put_collections(json, view->span);
	err = err ?: json_rows(json, "sites", view, BY_LINE);
	err = err ?: json_rows(json, "app_sites", view, BY_APP);
	err = err ?: json_rows(json, "types", view, BY_TYPE);
	if (!err && view->by == BY_FUNCTION)
		err = json_rows(json, "functions", view, BY_FUNCTION);
	if (!err && view->by == BY_PID)
		err = json_rows(json, "by_pid", view, BY_PID);
	return err;
}
