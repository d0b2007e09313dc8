/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/text.h"

#include <stdlib.h>

#include "output/columns.h"

#define INTERVAL_ROWS 10
#define SUMMARY_ROWS 20
#define SECTION_ROWS 5
#define LABEL_WIDTH 8

static const enum column interval_columns[] = {
	COLUMN_BORN_RATE, COLUMN_DIED_RATE, COLUMN_BYTES_RATE, COLUMN_LIFE,  COLUMN_TEMPORARY,
	COLUMN_HITS,	  COLUMN_HIT_RATE,  COLUMN_GC,	       COLUMN_ALIVE, COLUMN_PID,
	COLUMN_TYPE,	  COLUMN_PLACE,	    COLUMN_VIA,	       COLUMN_END,
};

static const enum column summary_columns[] = {
	COLUMN_BORN, COLUMN_DIED,      COLUMN_ALIVE, COLUMN_BORN_RATE, COLUMN_BYTES,
	COLUMN_LIFE, COLUMN_TEMPORARY, COLUMN_HITS,  COLUMN_HIT_RATE,  COLUMN_GC,
	COLUMN_PID,  COLUMN_TYPE,      COLUMN_PLACE, COLUMN_VIA,       COLUMN_END,
};

static const enum column survivor_columns[] = {
	COLUMN_ALIVE_BYTES, COLUMN_ALIVE,  COLUMN_PID,	   COLUMN_TYPE,
	COLUMN_PLACE,	    COLUMN_HOLDER, COLUMN_EXAMPLE, COLUMN_END,
};

static const enum column garbage_columns[] = {
	COLUMN_GC, COLUMN_BORN, COLUMN_PID, COLUMN_TYPE, COLUMN_PLACE, COLUMN_VIA, COLUMN_END,
};

void text_labelled(FILE *out, const char *label, const char *text)
{
	int width = stream_width(out) - LABEL_WIDTH;

	for (; *text; label = "") {
		size_t length = wrap_length(text, width);

		print_line(out, "%-*s%.*s", LABEL_WIDTH, label, (int)length, text);
		text += length + (text[length] == ' ');
	}
}

void text_heading(FILE *out, const struct view *view)
{
	struct phrase heading = view__subject(view);
	struct phrase cost = view__cost(view);
	u64 rss = profile__usage(view->span).rss;

	phrase__add(&heading, "  %s", format_duration(view->total->seconds * 1e9).text);
	if (*cost.text)
		phrase__add(&heading, "  %s", cost.text);
	phrase__add(&heading, "  lost %s", format_exact((s64)profile__lost(view->span)).text);
	if (rss)
		phrase__add(&heading, "  RSS %s", format_bytes((double)rss).text);
	print_line(out, "%s", heading.text);
}

void text_caveats(FILE *out, const struct view *view, int topics)
{
	struct caveats caveats;

	view__caveats(view, topics, &caveats);
	for (int i = 0; i < caveats.count; i++)
		text_labelled(out, "Note:", caveats.list[i].text);
}

static int print_rows(FILE *out, const struct view *view, const enum column *columns,
		      const struct rows *rows, size_t limit)
{
	struct grid grid = { 0 };

	grid__add_rows(&grid, view, columns, rows, limit);
	return grid__print(&grid, out);
}

static void print_rough_legend(FILE *out, const struct view *view, const struct rows *rows,
			       size_t limit)
{
	for (size_t i = 0; i < rows->count && i < limit; i++) {
		if (view__is_rough(view, &rows->list[i].counts)) {
			print_line(out, "~ marks a rough row: its standard error is over 10%%.");
			return;
		}
	}
}

static int print_ids(FILE *out, const struct view *view)
{
	struct findings findings;
	int err = findings__build(&findings, view->catalog, &view->rules, view->span);
	struct phrase line = view__id_totals(view, &findings.counts);

	if (*view->target && (findings.counts.reuses || findings.counts.collisions))
		phrase__add(&line, " (objsnoop ids %s)", view->target);
	if (!err && (findings.counts.calls || view->span == view->total))
		text_labelled(out, "Ids:", line.text);
	findings__clear(&findings);
	return err;
}

int text_interval(FILE *out, const struct view *view)
{
	size_t limit = view->rows ?: INTERVAL_ROWS;
	struct rows rows;
	int err = view__rows(view, view->by, &rows);

	if (err)
		return err;
	text_heading(out, view);
	if (view__waiting(view))
		print_line(out, "%s", view__waiting(view));
	else if (!view->span->cells.count && !profile__lost(view->span))
		print_line(out, "No birth or death was %s in this interval.",
			   view->span->mode == MODE_EXACT ? "seen" : "sampled");
	if (view->span->cells.count)
		err = print_rows(out, view, interval_columns, &rows, limit);
	err = err ?: print_ids(out, view);
	text_caveats(out, view, 0);
	fputc('\n', out);
	rows__free(&rows);
	return err;
}

/* An estimate does not get more digits than it deserves. */
static struct figure total_figure(const struct view *view, const struct row *sum, s64 count)
{
	bool estimated = view->span->mode == MODE_SAMPLED && sum->counts.samples < sum->counts.born;

	return estimated ? format_count((double)count) : format_exact(count);
}

static void print_totals(FILE *out, const struct view *view, const struct row *sum)
{
	struct phrase temporary = column_text(view, COLUMN_TEMPORARY, sum);
	struct phrase hit_rate = column_text(view, COLUMN_HIT_RATE, sum);
	struct phrase line = phrase_of("%s objects born (%s/s), %s died, %s alive",
				       total_figure(view, sum, (s64)sum->counts.born).text,
				       column_text(view, COLUMN_BORN_RATE, sum).text,
				       total_figure(view, sum, (s64)sum->counts.died).text,
				       total_figure(view, sum, sum->alive).text);

	if (*temporary.text)
		phrase__add(&line, "; %s temporaries", temporary.text);
	if (*hit_rate.text)
		phrase__add(&line, "; freelist hit rate %s", hit_rate.text);
	print_line(out, "%s", line.text);
}

static int print_main_table(FILE *out, const struct view *view, const struct rows *rows)
{
	size_t limit = view->rows ?: SUMMARY_ROWS;
	int err;

	fputc('\n', out);
	err = print_rows(out, view, summary_columns, rows, limit);
	if (rows->count > limit)
		print_line(out, "and %s (-n)", format_amount(rows->count - limit, "more row").text);
	print_rough_legend(out, view, rows, limit);
	return err;
}

static int print_survivors(FILE *out, const struct view *view, struct rows *rows)
{
	size_t count = 0;

	rows__sort(rows, view->catalog,
		   view->span->unknown & UNKNOWN_BYTES ? SORT_ALIVE : SORT_ALIVE_BYTES);
	while (count < rows->count && count < SECTION_ROWS &&
	       (rows->list[count].alive > 0 || rows->list[count].alive_bytes > 0))
		count++;
	if (!count)
		return 0;
	fputs("\nStill alive\n", out);
	return print_rows(out, view, survivor_columns, rows, count);
}

static int print_collector(FILE *out, const struct view *view, struct rows *rows)
{
	struct grid grid = { 0 };
	size_t count = 0;
	int err;

	grid__add_collections(&grid, view);
	if (grid__row_count(&grid))
		fputs("\nThe cycle collector\n", out);
	err = grid__print(&grid, out);
	rows__sort(rows, view->catalog, SORT_GC);
	while (count < rows->count && count < SECTION_ROWS && rows->list[count].counts.freed_by_gc)
		count++;
	if (err || !count || view->span->unknown & UNKNOWN_GC)
		return err;
	fputs("\nThe lines that make cyclic garbage\n", out);
	return print_rows(out, view, garbage_columns, rows, count);
}

static void print_memory(FILE *out, const struct view *view, const struct row *sum)
{
	u64 rss = profile__usage(view->span).rss;
	struct phrase line;

	if (view->span->unknown & UNKNOWN_BYTES)
		return;
	line = phrase_of("%s allocated, %s still alive",
			 format_bytes((double)sum->counts.bytes).text,
			 format_bytes((double)sum->alive_bytes).text);
	if (rss)
		phrase__add(&line, "; RSS %s, with older objects and libraries' own malloc",
			    format_bytes((double)rss).text);
	text_labelled(out, "Memory:", line.text);
}

int text_summary(FILE *out, const struct view *view)
{
	struct row sum = view__sum(view);
	struct rows rows;
	int err = view__rows(view, view->by, &rows);

	if (err)
		return err;
	text_heading(out, view);
	if (view->total->processes.count && view__waiting(view))
		print_line(out, "%s", view__waiting(view));
	print_totals(out, view, &sum);
	if (rows.count)
		err = print_main_table(out, view, &rows);
	err = err ?: print_survivors(out, view, &rows);
	err = err ?: print_collector(out, view, &rows);
	fputc('\n', out);
	print_memory(out, view, &sum);
	err = err ?: print_ids(out, view);
	text_labelled(out, "Cost:", view__cost_detail(view).text);
	text_caveats(out, view, TOPIC_OBJECTS | (view->span->ids.count ? TOPIC_IDS : 0));
	if (*view->target && rows.count)
		text_labelled(out, "Next:",
			      phrase_of("objsnoop record -o flames.html %s", view->target).text);
	rows__free(&rows);
	return err;
}
