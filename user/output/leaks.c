// SPDX-License-Identifier: BSD-2-Clause
#include "output/leaks.h"

#include <math.h>
#include <string.h>

#include "output/columns.h"
#include "output/json.h"
#include "output/text.h"

#define GROWING_ROWS 20
#define OTHER_ROWS 5
#define SKETCH_WIDTH 12

static const struct {
	const char *word;
	const char *title;
} trends[] = {
	[TREND_GROWING] = { "growing", "Still growing" },
	[TREND_UNCLEAR] = { "unclear", "Too few samples or steps up to tell" },
	[TREND_LEVELLED] = { "levelled", "Filled up and levelled off" },
	[TREND_NONE] = { "none", "" },
};

const char *trend_title(enum trend trend)
{
	return trends[trend].title;
}

static bool bytes_known(const struct view *view)
{
	return !(view->span->unknown & UNKNOWN_BYTES);
}

static struct phrase sketch(const struct leak *leak, int steps)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	int width = steps < SKETCH_WIDTH ? steps : SKETCH_WIDTH;
	double low = leak->levels[0], high = low;
	struct phrase text = { "" };

	for (int i = 0; i <= steps; i++) {
		low = fmin(low, leak->levels[i]);
		high = fmax(high, leak->levels[i]);
	}
	for (int i = 1; i <= width && high > low && steps >= FEWEST_LEAK_STEPS; i++)
		phrase__add(
			&text, "%s",
			bars[lround(7 * (leak->levels[i * steps / width] - low) / (high - low))]);
	return text;
}

static bool is_rough(const struct leak *leak)
{
	return leak->samples > 0 && leak->samples < ROUGH_SAMPLES;
}

static struct phrase kept_text(const struct view *view, const struct leak *leak)
{
	if (!bytes_known(view))
		return (struct phrase){ "" };
	return phrase_of("%s%s", is_rough(leak) ? "~" : "",
			 format_bytes((double)leak->alive_bytes).text);
}

static void add_leak(struct grid *grid, const struct view *view, const struct leak *leak, int steps)
{
	static const enum column described[] = { COLUMN_PID,	COLUMN_TYPE,	COLUMN_PLACE,
						 COLUMN_HOLDER, COLUMN_EXAMPLE, COLUMN_VIA };
	struct row row = { .key = leak->key,
			   .via = leak->holder.path ? 0 : leak->via,
			   .holder = leak->holder.path,
			   .example = leak->holder.example,
			   .alive = leak->alive,
			   .alive_bytes = leak->alive_bytes };
	bool growing = leak->trend == TREND_GROWING;

	grid__add(grid,
		  growing && bytes_known(view) ? format_growth(leak->bytes_per_minute).text : "");
	grid__add(grid, growing && leak->alive ? format_count(leak->objects_per_minute).text : "");
	grid__add(grid, kept_text(view, leak).text);
	grid__add(grid, column_text(view, COLUMN_ALIVE, &row).text);
	grid__add(grid, leak->trend == TREND_LEVELLED
				? format_duration(leak->levelled_at * NS_PER_SECOND).text
				: "");
	grid__add(grid, sketch(leak, steps).text);
	for (size_t i = 0; i < ARRAY_SIZE(described); i++)
		grid__add(grid, column_text(view, described[i], &row).text);
}

size_t grid__add_leaks(struct grid *grid, const struct view *view, const struct leaks *leaks,
		       enum trend trend, size_t limit)
{
	static const struct grid_column columns[] = {
		{ .title = "GROWTH/min" },    { "OBJECTS/min", .optional = 3 },
		{ .title = "KEPT" },	      { "ALIVE", .optional = 2 },
		{ .title = "FULL AT" },	      { "OVER TIME", .left = true, .optional = 4 },
		{ .title = "PID" },	      { "TYPE", .left = true },
		{ "LINE", .left = true },     { "HELD BY", .left = true },
		{ "EXAMPLE", .optional = 5 }, { "VIA", .left = true, .optional = 6 },
	};
	size_t count = 0;

	grid__add_columns(grid, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < leaks->count; i++)
		if (leaks->list[i].trend == trend && count++ < limit)
			add_leak(grid, view, &leaks->list[i], leaks->steps);
	return count;
}

void grid__add_roots(struct grid *grid, const struct view *view, const struct leaks *leaks,
		     size_t limit)
{
	static const struct grid_column columns[] = {
		{ .title = "GROWTH/min" },   { .title = "OBJECTS/min" },
		{ .title = "KEPT" },	     { "OVER TIME", .left = true, .optional = 1 },
		{ "HELD BY", .left = true },
	};
	const struct root *root;

	grid__add_columns(grid, columns, ARRAY_SIZE(columns));
	table__for_each(&leaks->roots, root) {
		bool growing = root->sum.trend == TREND_GROWING;

		if (root->sum.trend > TREND_UNCLEAR || grid__row_count(grid) == limit)
			break;
		grid__add(grid, growing && bytes_known(view)
					? format_growth(root->sum.bytes_per_minute).text
					: "");
		grid__add(grid, growing ? format_count(root->sum.objects_per_minute).text : "");
		grid__add(grid, kept_text(view, &root->sum).text);
		grid__add(grid, sketch(&root->sum, leaks->steps).text);
		grid__add(grid, root->name);
	}
}

static struct phrase rate_text(const struct view *view, const struct leak *leak)
{
	if (bytes_known(view))
		return phrase_of("%s a minute", format_bytes(leak->bytes_per_minute).text);
	return phrase_of("%s objects a minute", format_count(leak->objects_per_minute).text);
}

static struct phrase growth_verdict(const struct view *view, const struct leaks *leaks,
				    size_t places)
{
	struct phrase all = rate_text(view, &leaks->growth);
	struct phrase held = rate_text(view, &leaks->held_growth);
	struct phrase verdict = phrase_of("Survivors keep growing in %s, by %s.",
					  format_amount(places, "place").text, all.text);

	if (leaks->held_growth.alive > 0 && strcmp(all.text, held.text) != 0)
		phrase__add(&verdict, " The holders below account for %s.", held.text);
	return verdict;
}

struct phrase leaks_verdict(const struct view *view, const struct leaks *leaks)
{
	struct phrase verdict;
	size_t count = 0;

	if (leaks->steps < FEWEST_LEAK_STEPS)
		return phrase_of(
			"Too short to tell a leak from a cache: that takes %d intervals or more. Record for longer, or with a shorter -i.",
			FEWEST_LEAK_STEPS);
	while (count < leaks->count && leaks->list[count].trend == TREND_GROWING)
		count++;
	if (count)
		verdict = growth_verdict(view, leaks, count);
	else if (leaks->held_growth.alive > 0)
		verdict = phrase_of("Survivors keep growing by %s, but no one line stands out.",
				    rate_text(view, &leaks->held_growth).text);
	else if (leaks->total.trend == TREND_GROWING)
		verdict = phrase_of(
			"Survivors keep growing by %s, but no one line stands out. Record for longer.",
			rate_text(view, &leaks->total).text);
	else if (leaks->count && leaks->list[0].trend == TREND_UNCLEAR)
		verdict = phrase_of(
			"No leak is clear, but some lines have too few samples or steps to tell. Record for longer, or with a higher --overhead.");
	else
		verdict = phrase_of("No line's survivors keep growing.");
	if (leaks->went_idle)
		phrase__add(
			&verdict,
			" The program went idle, which stops a leak too: use --to to end the range while it was busy.");
	return verdict;
}

static void print_next_step(FILE *out, const struct leaks *leaks)
{
	for (size_t i = 0; i < leaks->count && leaks->list[i].trend == TREND_GROWING; i++) {
		const struct holder *holder = &leaks->list[i].holder;

		if (!holder->example)
			continue;
		text_labelled(out, "Next:",
			      phrase_of("objsnoop inspect %#llx -p %u, if that process still runs",
					holder->example, holder->key.pid)
				      .text);
		return;
	}
}

int text_leaks(FILE *out, const struct view *view, const struct leaks *leaks)
{
	struct grid roots = { 0 };
	int err;

	text_heading(out, view);
	print_line(out, "%s", leaks_verdict(view, leaks).text);
	grid__add_roots(&roots, view, leaks, view->rows ?: OTHER_ROWS);
	if (grid__row_count(&roots))
		fputs("\n" ROOTS_TITLE "\n", out);
	err = grid__print(&roots, out);
	for (int trend = 0; trend < TREND_NONE && !err; trend++) {
		size_t limit = view->rows ?: trend == TREND_GROWING ? GROWING_ROWS : OTHER_ROWS;
		struct grid grid = { 0 };
		size_t count = grid__add_leaks(&grid, view, leaks, trend, limit);

		if (count)
			fprintf(out, "\n%s\n", trend_title(trend));
		err = grid__print(&grid, out);
		if (count > limit)
			print_line(out, "and %s (-n)",
				   format_amount(count - limit, "more row").text);
	}
	if (leaks->count && leaks->total.samples > 0)
		print_line(out, "~ marks a rough row: it rests on fewer than %d samples.",
			   ROUGH_SAMPLES);
	fputc('\n', out);
	text_caveats(out, view, TOPIC_OBJECTS);
	print_next_step(out, leaks);
	return err;
}

static void put_trend(struct jsonl *json, const struct view *view, const struct leak *leak)
{
	bool judged = leak->trend != TREND_UNCLEAR;

	jsonl__word(json, "trend", trends[leak->trend].word);
	jsonl__real(json, "bytes_per_minute",
		    judged && bytes_known(view) ? leak->bytes_per_minute : NAN);
	jsonl__real(json, "objects_per_minute", judged ? leak->objects_per_minute : NAN);
	jsonl__real(json, "levelled_at", leak->trend == TREND_LEVELLED ? leak->levelled_at : NAN);
	jsonl__bool(json, "rough", is_rough(leak));
	jsonl__int(json, "alive", leak->alive);
	jsonl__int_if(json, "alive_bytes", bytes_known(view), leak->alive_bytes);
}

static void put_leak(struct jsonl *json, const struct view *view, const struct leak *leak)
{
	const struct row_key *key = &leak->key;
	u32 pid = key->pid ?: leak->holder.key.pid;

	jsonl__open_object(json, NULL);
	jsonl__place(json, (struct frame){ key->file, key->function, .line = key->line });
	jsonl__name(json, "type", key->type);
	jsonl__int_if(json, "pid", pid, pid);
	put_trend(json, view, leak);
	jsonl__name(json, "held_by", leak->holder.path);
	jsonl__int_if(json, "example", leak->holder.example, (s64)leak->holder.example);
	jsonl__close_object(json);
}

void json_leaks_fields(struct jsonl *json, const struct view *view, const struct leaks *leaks)
{
	const struct root *root;

	json_common_fields(json, view, TOPIC_OBJECTS);
	jsonl__bool(json, "too_short", leaks->steps < FEWEST_LEAK_STEPS);
	jsonl__bool(json, "went_idle", leaks->went_idle);
	jsonl__open_object(json, "total");
	put_trend(json, view, &leaks->total);
	jsonl__close_object(json);
	jsonl__open_array(json, "roots");
	table__for_each(&leaks->roots, root) {
		if (root->sum.trend == TREND_NONE)
			break;
		jsonl__open_object(json, NULL);
		jsonl__string(json, "root", root->name);
		put_trend(json, view, &root->sum);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
	jsonl__open_array(json, "leaks");
	for (size_t i = 0; i < leaks->count && (!view->rows || i < (size_t)view->rows); i++)
		put_leak(json, view, &leaks->list[i]);
	jsonl__close_array(json);
}
