// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "model/freelists.h"
#include "output/columns.h"
#include "output/html.h"
#include "output/leaks.h"
#include "output/story.h"

#define PAGE_ROWS 100

struct sections {
	struct jsonl *json;
	const struct view *view;
	struct rows rows;
	size_t limit;
	int err;
};

static void open_section(struct sections *sections, const char *title, const char *summary)
{
	jsonl__open_object(sections->json, NULL);
	jsonl__word(sections->json, "title", title);
	jsonl__string(sections->json, "summary", summary);
	jsonl__open_array(sections->json, "parts");
}

static void close_section(struct sections *sections)
{
	jsonl__close_array(sections->json);
	jsonl__close_object(sections->json);
}

/* Clears @grid. */
static void put_grid(struct sections *sections, const char *title, struct grid *grid)
{
	struct jsonl *json = sections->json;

	jsonl__open_object(json, NULL);
	jsonl__word(json, "title", title);
	jsonl__open_array(json, "columns");
	for (int column = 0; column < grid->column_count; column++) {
		if (!grid->widths[column])
			continue;
		jsonl__open_object(json, NULL);
		jsonl__word(json, "title", grid->columns[column].title);
		jsonl__bool(json, "text", grid->columns[column].left);
		jsonl__open_array(json, "cells");
		for (size_t row = 0; row < grid__row_count(grid); row++)
			jsonl__string(json, NULL, grid->cells[row * grid->column_count + column]);
		jsonl__close_array(json);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
	jsonl__close_object(json);
	sections->err = sections->err ?: grid->err;
	grid__clear(grid);
}

static void put_ranking(struct sections *sections, const char *title, enum sort_key key,
			const enum column *columns)
{
	struct rows *rows = &sections->rows;
	struct grid grid = { 0 };
	size_t count = 0;

	rows__sort(rows, sections->view->catalog, key);
	while (count < rows->count && count < sections->limit &&
	       row__value(&rows->list[count], key) > 0)
		count++;
	grid__add_rows(&grid, sections->view, columns, rows, count);
	put_grid(sections, title, &grid);
}

static void put_churn(struct sections *sections)
{
	static const enum column columns[] = {
		COLUMN_BORN,	  COLUMN_BORN_RATE, COLUMN_BYTES, COLUMN_LIFE,
		COLUMN_TEMPORARY, COLUMN_HIT_RATE,  COLUMN_ALIVE, COLUMN_TYPE,
		COLUMN_PLACE,	  COLUMN_VIA,	    COLUMN_END,
	};

	open_section(
		sections, "Churn",
		sections->view->span->mode == MODE_SAMPLED
			? "The lines that make the most objects. Figures are estimates, and ~ marks a row with few samples."
			: "The lines that make the most objects.");
	put_ranking(sections, "", sections->view->sort, columns);
	close_section(sections);
}

static void put_growth(struct sections *sections, const struct leaks *leaks)
{
	static const enum column columns[] = { COLUMN_ALIVE_BYTES, COLUMN_ALIVE,  COLUMN_TYPE,
					       COLUMN_PLACE,	   COLUMN_HOLDER, COLUMN_EXAMPLE,
					       COLUMN_END };
	const struct view *view = sections->view;
	struct grid roots = { 0 };

	open_section(sections, "Growth", leaks_verdict(view, leaks).text);
	grid__add_roots(&roots, view, leaks, sections->limit);
	put_grid(sections, ROOTS_TITLE, &roots);
	for (int trend = 0; trend < TREND_NONE && leaks->steps >= FEWEST_LEAK_STEPS; trend++) {
		struct grid grid = { 0 };

		grid__add_leaks(&grid, view, leaks, trend, sections->limit);
		put_grid(sections, trend_title(trend), &grid);
	}
	put_ranking(sections, "Alive at the end",
		    view->span->unknown & UNKNOWN_BYTES ? SORT_ALIVE : SORT_ALIVE_BYTES, columns);
	close_section(sections);
}

static u64 misses(const struct row *row)
{
	return row->counts.freelist_births - row->counts.freelist_hits;
}

static int compare_misses(const void *a, const void *b)
{
	return (misses(a) < misses(b)) - (misses(a) > misses(b));
}

static struct phrase capacity_text(const struct view *view, u32 type)
{
	const char *version = catalog__name(view->catalog, profile__usage(view->span).version);
	const struct freelist *list = freelist_of(version, catalog__name(view->catalog, type));

	if (!list)
		return (struct phrase){ "" };
	return phrase_of("%d%s", list->capacity, list->longest ? " of each length" : "");
}

static void put_freelist_types(struct sections *sections)
{
	static const struct grid_column columns[] = {
		{ "TYPE", .left = true }, { .title = "HITS" },		{ .title = "MISSES" },
		{ .title = "HIT RATE" },  { "CAPACITY", .left = true },
	};
	static const enum column shown[] = { COLUMN_TYPE, COLUMN_HITS, COLUMN_MISSES,
					     COLUMN_HIT_RATE };
	const struct view *view = sections->view;
	struct grid grid = { 0 };
	struct rows types;

	grid.err = view__rows(view, BY_TYPE, &types);
	grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < types.count; i++) {
		if (!types.list[i].counts.freelist_births)
			continue;
		for (size_t column = 0; column < ARRAY_SIZE(shown); column++)
			grid__add(&grid, column_text(view, shown[column], &types.list[i]).text);
		grid__add(&grid, capacity_text(view, types.list[i].key.type).text);
	}
	put_grid(sections, "", &grid);
	rows__free(&types);
}

static void put_freelists(struct sections *sections)
{
	static const enum column columns[] = { COLUMN_MISSES, COLUMN_HITS,  COLUMN_HIT_RATE,
					       COLUMN_TYPE,   COLUMN_PLACE, COLUMN_VIA,
					       COLUMN_END };
	struct rows *rows = &sections->rows;
	struct grid grid = { 0 };
	size_t count = 0;

	if (sections->view->span->unknown & UNKNOWN_FREELIST)
		return;
	open_section(sections, "Freelists",
		     "A hit takes a dead object's memory again. A miss goes to the allocator.");
	put_freelist_types(sections);
	if (rows->count)
		qsort(rows->list, rows->count, sizeof(*rows->list), compare_misses);
	while (count < rows->count && count < sections->limit && misses(&rows->list[count]))
		count++;
	grid__add_rows(&grid, sections->view, columns, rows, count);
	put_grid(sections, "The lines that miss most", &grid);
	close_section(sections);
}

static void put_cycles(struct sections *sections)
{
	static const enum column columns[] = { COLUMN_GC,    COLUMN_BORN, COLUMN_TYPE,
					       COLUMN_PLACE, COLUMN_VIA,  COLUMN_END };
	struct grid grid = { 0 };

	if (sections->view->span->unknown & UNKNOWN_GC)
		return;
	grid__add_collections(&grid, sections->view);
	open_section(sections, "Cycles",
		     grid__row_count(&grid)
			     ? "Objects in cycles wait for the collector, which pauses the program."
			     : "The cycle collector did not run.");
	put_grid(sections, "", &grid);
	put_ranking(sections, "The lines that make cyclic garbage", SORT_GC, columns);
	close_section(sections);
}

static void put_story(struct sections *sections, const struct finding *finding)
{
	struct jsonl *json = sections->json;
	struct story story;

	story__tell(&story, sections->view, finding);
	jsonl__open_object(json, NULL);
	jsonl__string(json, "title", phrase_of("%s %s", story.verdict, story.headline.text).text);
	jsonl__open_array(json, "lines");
	for (int i = 0; i < story.line_count; i++)
		jsonl__string(json, NULL, story.lines[i].text);
	jsonl__close_array(json);
	jsonl__close_object(json);
}

static void put_ids(struct sections *sections)
{
	const struct view *view = sections->view;
	size_t left = sections->limit;
	const struct finding *finding;
	struct findings findings;
	struct grid grid = { 0 };

	grid.err = findings__build(&findings, view->catalog, &view->rules, view->span);
	open_section(sections, "Ids",
		     phrase_of("%s.", view__id_totals(view, &findings.counts).text).text);
	grid__add_id_sites(&grid, view, findings.sites.items,
			   findings.sites.count < left ? findings.sites.count : left);
	put_grid(sections, "", &grid);
	table__for_each(&findings.groups, finding) {
		if (left && (finding->key.verdict == ID_COLLISION || view->reuses)) {
			put_story(sections, finding);
			left--;
		}
	}
	close_section(sections);
	findings__clear(&findings);
}

int html_sections(struct jsonl *json, const struct page *page)
{
	struct sections sections = { json, page->view, .limit = page->view->rows ?: PAGE_ROWS };
	int err = view__rows(page->view, page->view->by, &sections.rows);

	if (err)
		return err;
	jsonl__open_array(json, "sections");
	put_churn(&sections);
	put_growth(&sections, page->leaks);
	put_freelists(&sections);
	put_cycles(&sections);
	put_ids(&sections);
	jsonl__close_array(json);
	rows__free(&sections.rows);
	return sections.err ? log_fail(sections.err, "out of memory: the page is incomplete") : 0;
}
