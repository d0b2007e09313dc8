// SPDX-License-Identifier: BSD-2-Clause
#include "output/diff.h"

#include <math.h>

#include "output/columns.h"
#include "output/json.h"
#include "output/text.h"

#define SECTION_ROWS 15

static bool bytes_known(const struct comparison *comparison)
{
	return !((comparison->base->span->unknown | comparison->view->span->unknown) &
		 UNKNOWN_BYTES);
}

static struct phrase growth_text(double growth)
{
	if (isinf(growth))
		return phrase_of("new");
	if (growth <= -1)
		return phrase_of("gone");
	if (growth >= 9)
		return phrase_of("%sx", format_count(growth + 1).text);
	return phrase_of("%+.0f%%", 100 * growth);
}

static struct phrase rates_text(const struct change *change, enum measure measure)
{
	struct figure (*format)(double) = measure == MEASURE_BYTES ? format_bytes : format_count;

	if (!change->amounts[SIDE_BASE][measure] && !change->amounts[SIDE_NEW][measure])
		return (struct phrase){ "" };
	return phrase_of("%s -> %s", format(change->rates[SIDE_BASE][measure]).text,
			 format(change->rates[SIDE_NEW][measure]).text);
}

static void add_change(struct grid *grid, const struct comparison *comparison,
		       const struct change *change)
{
	struct row row = { .key = change->key };

	row.key.line = change->line;
	grid__add(grid, growth_text(change->growth).text);
	grid__add(grid, rates_text(change, MEASURE_BORN).text);
	grid__add(grid, bytes_known(comparison) ? rates_text(change, MEASURE_BYTES).text : "");
	grid__add(grid, column_text(comparison->view, COLUMN_TYPE, &row).text);
	grid__add(grid, column_text(comparison->view, COLUMN_PLACE, &row).text);
}

static int print_section(FILE *out, const struct comparison *comparison, enum direction direction)
{
	static const struct grid_column columns[] = {
		{ .title = "CHANGE" },	  { .title = "BORN/CPU s" }, { .title = "BYTES/CPU s" },
		{ "TYPE", .left = true }, { "LINE", .left = true },
	};
	size_t limit = comparison->view->rows ?: SECTION_ROWS, count = 0;
	const struct diff *diff = comparison->diff;
	struct grid grid = { 0 };
	int err;

	grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < diff->count; i++)
		if (diff->list[i].direction == direction && count++ < limit)
			add_change(&grid, comparison, &diff->list[i]);
	if (count)
		fputs(direction == DIRECTION_WORSE ? "\nWorse\n" : "\nBetter\n", out);
	err = grid__print(&grid, out);
	if (count > limit)
		print_line(out, "and %s (-n)", format_amount(count - limit, "more row").text);
	return err;
}

static void print_side(FILE *out, const char *label, const struct view *view)
{
	fprintf(out, "%-7s ", label);
	text_heading(out, view);
	text_caveats(out, view, 0);
}

int text_comparison(FILE *out, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diff;
	struct phrase total = phrase_of("%s objects", rates_text(&diff->total, MEASURE_BORN).text);

	print_side(out, "Base:", comparison->base);
	print_side(out, "New:", comparison->view);
	if (bytes_known(comparison))
		phrase__add(&total, " and %s", rates_text(&diff->total, MEASURE_BYTES).text);
	phrase__add(&total, " per second of CPU time");
	text_labelled(out, "In all:", total.text);
	if (!diff->count || diff->list[0].direction == DIRECTION_SAME)
		fputs("\nNo function changed by enough to tell.\n", out);
	return print_section(out, comparison, DIRECTION_WORSE)
		       ?: print_section(out, comparison, DIRECTION_BETTER);
}

static void put_side(struct jsonl *json, const struct comparison *comparison,
		     const struct change *change, enum side side)
{
	jsonl__open_object(json, side == SIDE_BASE ? "base" : "new");
	jsonl__int(json, "born", (s64)change->amounts[side][MEASURE_BORN]);
	jsonl__int_if(json, "bytes", bytes_known(comparison),
		      (s64)change->amounts[side][MEASURE_BYTES]);
	jsonl__real(json, "born_per_cpu_second", change->rates[side][MEASURE_BORN]);
	jsonl__real(json, "bytes_per_cpu_second",
		    bytes_known(comparison) ? change->rates[side][MEASURE_BYTES] : NAN);
	if (comparison->view->span->mode == MODE_SAMPLED)
		jsonl__int(json, "samples", (s64)change->samples[side]);
	jsonl__close_object(json);
}

static void put_change(struct jsonl *json, const struct comparison *comparison,
		       const struct change *change)
{
	static const char *const words[] = { [DIRECTION_WORSE] = "worse",
					     [DIRECTION_BETTER] = "better",
					     [DIRECTION_SAME] = "same" };

	jsonl__word(json, "change", words[change->direction]);
	jsonl__real(json, "percent",
		    change->direction == DIRECTION_SAME ? NAN : 100 * change->growth);
	jsonl__bool(json, "over_threshold", change__exceeds(change, comparison->threshold));
	put_side(json, comparison, change, SIDE_BASE);
	put_side(json, comparison, change, SIDE_NEW);
}

void json_comparison_fields(struct jsonl *json, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diff;
	size_t limit = (size_t)comparison->view->rows ?: diff->count;
	struct jsonl base;

	json_common_fields(json, comparison->view, TOPIC_OBJECTS);
	jsonl__open_object(json, "base");
	jsonl__init(&base, json->out, comparison->base->catalog);
	json_common_fields(&base, comparison->base, TOPIC_OBJECTS);
	jsonl__clear(&base);
	jsonl__close_object(json);

	jsonl__int(json, "regressions", (s64)diff__regressions(diff, comparison->threshold));
	jsonl__open_object(json, "total");
	put_change(json, comparison, &diff->total);
	jsonl__close_object(json);
	jsonl__open_array(json, "changes");
	for (size_t i = 0; i < diff->count && i < limit; i++) {
		const struct change *change = &diff->list[i];

		jsonl__open_object(json, NULL);
		jsonl__place(json, (struct frame){ change->key.file, change->key.function,
						   .line = change->line });
		jsonl__name(json, "type", change->key.type);
		put_change(json, comparison, change);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}
