/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/story.h"

#include <string.h>

struct phrase source_text(const struct view *view, u32 pid, struct frame frame)
{
	const char *source = NULL;
	struct phrase text;

	if (view->rules.source_line && frame.file)
		source = view->rules.source_line(view->rules.ctx, pid, frame.file, frame.line);
	text = phrase_of("%.200s", source ? source + strspn(source, " \t") : "");
	for (char *tab = text.text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return text;
}

struct phrase format_where(const struct catalog *catalog, u32 stack)
{
	struct frame site = stack_site(catalog, stack);
	struct frame app = catalog__frame(catalog, catalog__app_frame(catalog, stack, NULL));
	struct phrase place = format_line(catalog, site);

	if (!site.app && app.app)
		phrase__add(&place, " (from %s)", format_line(catalog, app).text);
	return place;
}

static struct phrase tell_before(const struct view *view, const struct id_key *key)
{
	const struct catalog *catalog = view->catalog;
	struct phrase line;

	if (!key->before_type && !key->before_stack)
		return phrase_of("before  an object whose id was taken before the attach");
	line = phrase_of("before  %.100s, asked at %s",
			 key->before_type ? catalog__name(catalog, key->before_type) : "an object",
			 format_where(catalog, key->before_stack).text);
	if (key->died_stack)
		phrase__add(&line, ", died at %s", format_where(catalog, key->died_stack).text);
	else
		phrase__add(&line, ", now dead%s",
			    view->total->mode == MODE_EXACT ? "" : " (--exact shows where)");
	return line;
}

static struct phrase tell_now(const struct view *view, const struct id_cell *cell)
{
	const struct id_key *key = &cell->key;

	return phrase_of("now     %s%.100s at the same address, asked at %s",
			 key->type == key->before_type ? "another " : "",
			 catalog__name(view->catalog, key->type),
			 format_where(view->catalog, key->stack).text);
}

static struct phrase tell_memory(const struct view *view, const struct id_cell *cell)
{
	struct phrase line = phrase_of("memory  %#llx in pid %u", cell->id, cell->key.pid);
	enum handover handover = id_handover(view->total, &cell->key);

	if (handover == HANDOVER_FREELIST)
		phrase__add(&line, ", from the %.100s freelist",
			    catalog__name(view->catalog, cell->key.type));
	else if (handover == HANDOVER_ALLOCATOR)
		phrase__add(&line, ", from the allocator, not a freelist");
	return line;
}

static struct phrase tell_stale_int(const struct catalog *catalog, const struct id_cell *cell)
{
	const char *holder = cell->holder ? catalog__name(catalog, cell->holder) : "alive";

	if (cell->key.flags & FLAG_FROM_SCAN)
		return phrase_of("old id  found by the scan at the attach, still %s", holder);
	return phrase_of("old id  made at %s, still %s",
			 format_where(catalog, cell->key.stale_stack).text, holder);
}

void story__tell(struct story *story, const struct view *view, const struct finding *finding)
{
	const struct id_cell *cell = &finding->story;
	struct frame origin = finding->origin;
	struct phrase *line = story->lines;

	story->verdict = cell->key.verdict == ID_COLLISION ? "COLLISION" : "REUSE";
	story->headline = (struct phrase){ "" };
	if (finding->count > 1)
		story->headline = phrase_of(" x%s of %s", format_exact((s64)finding->count).text,
					    format_amount(finding->calls, "call").text);
	phrase__add(&story->headline, "%s  %s", finding->app ? "" : " in a library",
		    format_line(view->catalog, origin).text);
	if (*source_text(view, cell->key.pid, origin).text)
		phrase__add(&story->headline, "  %s",
			    source_text(view, cell->key.pid, origin).text);
	*line++ = tell_before(view, &cell->key);
	*line++ = tell_now(view, cell);
	*line++ = tell_memory(view, cell);
	if (cell->key.verdict == ID_COLLISION)
		*line++ = tell_stale_int(view->catalog, cell);
	if (finding->asking_lines > 1)
		*line++ = phrase_of("also    asked at %s",
				    format_amount(finding->asking_lines - 1, "other line").text);
	story->line_count = (int)(line - story->lines);
}
