// SPDX-License-Identifier: BSD-2-Clause
#include <string.h>

#include "output/grid.h"
#include "output/story.h"
#include "output/text.h"
#include "output/watch.h"

#define SUMMARY_ROWS 10
#define LINE_WIDTH 26
#define CHANGE_ROW "%10s %7s %6s  %s%*s  %-24s  %s"

static const char *base_name(const struct catalog *catalog, u32 path)
{
	const char *text = catalog__name(catalog, path), *slash = strrchr(text, '/');

	return slash ? slash + 1 : text;
}

static struct phrase native_phrase(const struct catalog *catalog, const struct native_site *site)
{
	const char *library = base_name(catalog, site->library);
	struct phrase text;

	if (!site->library)
		return site->offset ? phrase_of("code at %#llx", site->offset)
				    : phrase_of("%s", "");
	if (site->function)
		text = phrase_of("%.120s in %.80s", catalog__name(catalog, site->function),
				 library);
	else
		text = phrase_of("%.80s+%#llx", library, site->offset);
	if (site->file)
		phrase__add(&text, " (%.80s:%d)", base_name(catalog, site->file), site->line);
	return text;
}

static struct phrase writer_phrase(const struct catalog *catalog,
				   const struct refcount_change *change)
{
	struct phrase text = native_phrase(catalog, &change->writer);

	if (change->extension.library && (change->extension.library != change->writer.library ||
					  change->extension.offset != change->writer.offset))
		phrase__add(&text, ", under %s", native_phrase(catalog, &change->extension).text);
	return text;
}

static struct phrase line_phrase(const struct catalog *catalog, u32 stack)
{
	return stack ? format_where(catalog, stack) : phrase_of("no Python frame");
}

static struct phrase object_phrase(const struct view *view, const struct watch_outcome *outcome)
{
	return phrase_of("%.100s at %#llx", catalog__name(view->catalog, outcome->type),
			 outcome->address);
}

void text_watch_begin(FILE *out, const struct view *view, const struct watch_outcome *outcome)
{
	struct phrase text = phrase_of("Watching the %s in pid %u (CPython %s)",
				       object_phrase(view, outcome).text, outcome->pid,
				       catalog__name(view->catalog, outcome->version));

	if (outcome->from_birth)
		phrase__add(&text, " from its birth");
	else
		phrase__add(&text, ", refcount %s", format_exact(outcome->first_refcount).text);
	if (outcome->preview)
		phrase__add(&text, ": %s", catalog__name(view->catalog, outcome->preview));
	print_line(out, "%s", text.text);
	print_line(out, CHANGE_ROW, "TIME", "COUNT", "CHANGE", "LINE", LINE_WIDTH - 4, "",
		   "OPERATION", "WRITTEN BY");
}

void text_watch_change(FILE *out, const struct view *view, u32 pid,
		       const struct refcount_change *change)
{
	struct phrase line = line_phrase(view->catalog, change->stack);
	struct phrase writer = writer_phrase(view->catalog, change);
	int padding = LINE_WIDTH - display_width(line.text);

	if (change->thread != pid)
		phrase__add(&writer, "  [thread %u]", change->thread);
	print_line(out, CHANGE_ROW, phrase_of("%.6f", change->time).text,
		   format_exact(change->refcount).text, phrase_of("%+lld", change->delta).text,
		   line.text, padding > 0 ? padding : 0, "", reason_text(change->reason) ?: "",
		   writer.text);
}

static struct phrase ending_phrase(const struct view *view, const struct watch_outcome *outcome)
{
	struct phrase where = line_phrase(view->catalog, outcome->last.stack);
	struct figure count = format_exact(outcome->refcount);

	switch (outcome->end) {
	case WATCH_DIED:
		if (!outcome->last.delta || outcome->last.refcount)
			return phrase_of("died");
		return phrase_of("died at %s%s", where.text,
				 outcome->by_gc ? ", as cyclic garbage" : "");
	case WATCH_RESIZED:
		return phrase_of("was resized in place, which makes it another object");
	case WATCH_IMMORTAL:
		return phrase_of(
			"%s immortal: CPython does not count its references and never frees it, so there is nothing to watch",
			outcome->last.delta || outcome->first_refcount ? "became" : "is");
	case WATCH_EXITED:
		return phrase_of("was alive at the program's end, with refcount %s", count.text);
	default:
		return phrase_of("is still alive, with refcount %s", count.text);
	}
}

static struct phrase source_of(const struct view *view, u32 pid, const struct balance_line *line)
{
	return source_text(view, pid, catalog__frame(view->catalog, line->key.app));
}

static void print_verdict(FILE *out, const struct view *view, const struct watch_outcome *outcome,
			  const struct balance_line *lines)
{
	const struct refcount_change *rise = &lines->rise;

	if (!lines->kept) {
		print_line(out, "No line keeps references to it.");
		return;
	}
	fputc('\n', out);
	print_line(out, "KEPT %s  %s  %s", format_amount(lines->kept, "reference").text,
		   line_phrase(view->catalog, rise->stack).text,
		   source_of(view, outcome->pid, lines).text);
	print_line(out, "  how     %s", reason_text(rise->reason) ?: "unknown");
	if (rise->writer.offset)
		print_line(out, "  native  %s", writer_phrase(view->catalog, rise).text);
	for (u32 i = 1; i < outcome->balance.lines.count; i++)
		if (lines[i].tied)
			print_line(out, "  or      %s, whose counts fit as well  %s",
				   line_phrase(view->catalog, lines[i].rise.stack).text,
				   source_of(view, outcome->pid, &lines[i]).text);
}

static void add_row(struct grid *grid, const struct view *view, u32 pid,
		    const struct balance_line *line)
{
	const struct refcount_change *example = balance_line__example(line);
	s64 net = balance_line__net(line);

	grid__add(grid, line->kept ? format_exact((s64)line->kept).text : "");
	grid__add(grid, phrase_of("%s%s", net > 0 ? "+" : "", format_exact(net).text).text);
	grid__add(grid, format_exact((s64)line->increments).text);
	grid__add(grid, format_exact((s64)line->decrements).text);
	grid__add(grid, line_phrase(view->catalog, example->stack).text);
	grid__add(grid, reason_text(example->reason) ?: "");
	grid__add(grid, source_of(view, pid, line).text);
}

static int print_lines(FILE *out, const struct view *view, const struct watch_outcome *outcome,
		       const struct balance_line *lines)
{
	static const struct grid_column columns[] = {
		{ "KEPT", false, 0, 0 },  { "NET", false, 0, 0 }, { "UP", false, 3, 0 },
		{ "DOWN", false, 3, 0 },  { "LINE", true, 0, 0 }, { "OPERATION", true, 0, 0 },
		{ "SOURCE", true, 2, 0 },
	};
	u32 count = outcome->balance.lines.count, unbalanced = 0;
	u32 limit = view->rows ? (u32)view->rows : SUMMARY_ROWS;
	struct grid grid = { 0 };
	int err = 0;

	while (unbalanced < count && balance_line__net(&lines[unbalanced]))
		unbalanced++;
	if (unbalanced) {
		grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
		for (u32 i = 0; i < unbalanced && i < limit; i++)
			add_row(&grid, view, outcome->pid, &lines[i]);
		fputc('\n', out);
		err = grid__print(&grid, out);
	}
	if (unbalanced > limit)
		print_line(out, "Also unbalanced: %s (-n shows more).",
			   format_amount(unbalanced - limit, "line").text);
	if (count > unbalanced)
		print_line(out, "In balance: %s.", format_amount(count - unbalanced, "line").text);
	return err;
}

int text_watch_summary(FILE *out, const struct view *view, const struct watch_outcome *outcome,
		       const struct balance_line *lines)
{
	const struct balance *balance = &outcome->balance;
	int err = 0;

	if (balance->lines.count)
		fputc('\n', out);
	print_line(out, "The %s %s.", object_phrase(view, outcome).text,
		   ending_phrase(view, outcome).text);
	if (balance->lines.count) {
		print_line(out, "From %s: %s and %s in %s.",
			   outcome->from_birth
				   ? "its birth"
				   : phrase_of("refcount %s",
					       format_exact(outcome->first_refcount).text)
					     .text,
			   format_amount(balance->increments, "increment").text,
			   format_amount(balance->decrements, "decrement").text,
			   format_duration(outcome->last.time * NS_PER_SECOND).text);
		if (outcome->end < WATCH_DIED)
			print_verdict(out, view, outcome, lines);
		err = print_lines(out, view, outcome, lines);
	} else if (outcome->end < WATCH_DIED) {
		print_line(out, "Its refcount did not change.");
	}
	text_caveats(out, view, 0);
	return err;
}
