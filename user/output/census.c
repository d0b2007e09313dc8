// SPDX-License-Identifier: BSD-2-Clause
#include "output/census.h"

#include "output/grid.h"
#include "output/jsonl.h"
#include "output/text.h"

#define TEXT_ROWS 15

static size_t at_most(size_t count, size_t limit)
{
	return limit && limit < count ? limit : count;
}

static int print_types(FILE *out, const struct census *census, size_t rows)
{
	static const struct grid_column columns[] = {
		{ .title = "BYTES" },
		{ .title = "SHARE", .optional = 1 },
		{ .title = "COUNT" },
		{ .title = "TYPE", .left = true },
		{ .title = "__slots__ WOULD SAVE", .optional = 2 },
	};
	struct grid grid = { 0 };

	grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
	for (const struct census_row *row = census->rows; row < census->rows + rows; row++) {
		grid__add(&grid, format_bytes((double)row->bytes).text);
		grid__add(&grid, format_share((double)row->bytes, (double)census->bytes).text);
		grid__add(&grid, format_exact((s64)row->count).text);
		grid__add(&grid, row->type);
		grid__add(&grid, row->slots_saving > 0
					 ? format_bytes((double)row->slots_saving).text
					 : "");
	}
	return grid__print(&grid, out);
}

/* Paths are never cut to fit: their end matters as much as their start. */
static void print_holdings(FILE *out, const struct holdings *holdings)
{
	for (size_t i = 0; i < holdings->count; i++) {
		const struct holding *holding = &holdings->list[i];

		print_line(out, "%10s %11s  %s", format_bytes((double)holding->bytes).text,
			   format_exact((s64)holding->count).text, holding->path);
		if (holding->value)
			print_line(out, "%24s  such as %s", "", holding->value);
	}
}

static void print_holders(FILE *out, const struct census_row *row)
{
	u64 count = row->count, bytes = row->bytes;

	fputc('\n', out);
	print_line(out, "%s is held by", row->type);
	print_holdings(out, &row->holders);
	for (size_t i = 0; i < row->holders.count; i++) {
		count -= row->holders.list[i].count;
		bytes -= row->holders.list[i].bytes;
	}
	if (count)
		print_line(out, "%10s %11s  other paths", format_bytes((double)bytes).text,
			   format_exact((s64)count).text);
	if (row->held_from_c)
		print_line(
			out,
			"%10s %11s  of all these %s more references than were found: held from C",
			"", format_exact((s64)row->held_from_c).text,
			row->held_from_c == 1 ? "has" : "have");
}

static void print_ending(FILE *out, const struct census *census)
{
	const struct holdings *first = census->roots.count ? &census->roots : NULL;

	if (!first && census->row_count && census->rows[0].holders.count)
		first = &census->rows[0].holders;
	if (census->torn || first)
		fputc('\n', out);
	if (census->torn)
		text_labelled(
			out, "Note:",
			phrase_of(
				"the heap changed meanwhile: %s left out, and an object whose holder is new may show as held from C.",
				format_amount(census->torn, "torn read").text)
				.text);
	if (first)
		text_labelled(out, "Next:",
			      phrase_of("objsnoop inspect %#llx -p %d", first->list[0].example,
					census->pid)
				      .text);
}

int text_census(FILE *out, const struct census *census, size_t rows)
{
	int err;

	rows = at_most(census->row_count, rows ?: TEXT_ROWS);
	print_line(out, "pid %d  CPython %s  %s of %s in %s  read in %s", census->pid,
		   census->version, format_amount(census->count, "object").text,
		   format_amount(census->type_count, "type").text,
		   format_bytes((double)census->bytes).text,
		   format_duration(census->seconds * 1e9).text);
	err = print_types(out, census, rows);
	if (rows < census->row_count)
		print_line(out, "and %s; -n shows more",
			   format_amount(census->row_count - rows, "smaller type").text);
	if (census->roots.count) {
		fputc('\n', out);
		print_line(out, "The roots that hold the most");
		print_holdings(out, &census->roots);
	}
	for (size_t i = 0; i < rows; i++)
		if (census->rows[i].examined)
			print_holders(out, &census->rows[i]);
	print_ending(out, census);
	return err;
}

static void put_holdings(struct jsonl *json, const char *key, const struct holdings *holdings)
{
	if (!holdings->list) {
		jsonl__null(json, key);
		return;
	}
	jsonl__open_array(json, key);
	for (size_t i = 0; i < holdings->count; i++) {
		const struct holding *holding = &holdings->list[i];

		jsonl__open_object(json, NULL);
		jsonl__string(json, "path", holding->path);
		jsonl__int(json, "count", (s64)holding->count);
		jsonl__int(json, "bytes", (s64)holding->bytes);
		jsonl__int(json, "example", (s64)holding->example);
		if (holding->value)
			jsonl__string(json, "value", holding->value);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}

static void put_row(struct jsonl *json, const struct census_row *row)
{
	jsonl__open_object(json, NULL);
	jsonl__string(json, "type", row->type);
	jsonl__int(json, "count", (s64)row->count);
	jsonl__int(json, "tracked", (s64)row->tracked);
	jsonl__int(json, "bytes", (s64)row->bytes);
	jsonl__int(json, "held_from_c", (s64)row->held_from_c);
	jsonl__int_if(json, "slots_saving", row->slots_saving > 0, row->slots_saving);
	put_holdings(json, "holders", &row->holders);
	jsonl__close_object(json);
}

int json_census(FILE *out, const struct census *census, size_t rows)
{
	struct jsonl json;
	int err;

	jsonl__init(&json, out, NULL);
	jsonl__begin(&json, "summary");
	jsonl__bool(&json, "exact", !census->torn);
	jsonl__int(&json, "lost", (s64)census->torn);
	jsonl__real(&json, "seconds", census->seconds);
	jsonl__open_array(&json, "pids");
	jsonl__int(&json, NULL, census->pid);
	jsonl__close_array(&json);
	jsonl__string(&json, "version", census->version);
	jsonl__int(&json, "count", (s64)census->count);
	jsonl__int(&json, "bytes", (s64)census->bytes);
	put_holdings(&json, "roots", &census->roots);
	jsonl__open_array(&json, "types");
	for (size_t i = 0; i < at_most(census->row_count, rows); i++)
		put_row(&json, &census->rows[i]);
	jsonl__close_array(&json);
	err = jsonl__end(&json);
	jsonl__clear(&json);
	return err;
}
