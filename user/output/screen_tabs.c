/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws the body of each tab. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "model/freelists.h"
#include "output/screen_state.h"

const char *tab_name(enum tab tab)
{
	static const char *const names[TAB_COUNT] = { "Churn", "Growth",    "Freelists",
						      "Ids",   "Collector", "Output" };

	return names[tab];
}

static struct phrase capacity_of(const struct view *view, u32 type)
{
	const char *version = catalog__name(view->catalog, profile__usage(view->total).version);
	const struct freelist *list = freelist_of(version, catalog__name(view->catalog, type));

	if (!list)
		return (struct phrase){ "" };
	if (list->longest)
		return phrase_of("%d of each length up to %d", list->capacity, list->longest);
	return phrase_of("%d", list->capacity);
}

static void add_freelists(const struct screen *screen, struct page *page)
{
	static const struct grid_column columns[] = {
		{ .title = "MISSES" },	  { .title = "HITS" },		{ .title = "HIT RATE" },
		{ "LIST", .left = true }, { "CAPACITY", .left = true },
	};
	struct view view = screen__view(screen);
	size_t limit = MAX(1, page->height / 2 - 2);
	struct grid grid = { 0 };
	struct rows types;
	size_t count;

	view.sort = SORT_BORN;
	if (view__rows(&view, BY_TYPE, &types))
		return;
	grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < types.count; i++) {
		const struct row *row = &types.list[i];

		if (!row->counts.freelist_births)
			continue;
		grid__add(&grid, phrase_of("%s%s", view__is_rough(&view, &row->counts) ? "~" : "",
					   column_text(&view, COLUMN_MISSES, row).text)
					 .text);
		grid__add(&grid, column_text(&view, COLUMN_HITS, row).text);
		grid__add(&grid, column_text(&view, COLUMN_HIT_RATE, row).text);
		grid__add(&grid, column_text(&view, COLUMN_TYPE, row).text);
		grid__add(&grid, capacity_of(&view, row->key.type).text);
	}
	count = grid__row_count(&grid);
	page__add_grid(page, &grid, limit);
	if (count > limit)
		page__add(page, STYLE_FAINT, "and %s (b, to group by type)",
			  format_amount(count - limit, "quieter list").text);
	if (count)
		page__add(page, STYLE_STRONG, "The lines that miss most");
	rows__free(&types);
}

static void add_collections(const struct screen *screen, struct page *page)
{
	struct view view = screen__view(screen);
	struct grid grid = { 0 };

	grid__add_collections(&grid, &view);
	if (!grid__row_count(&grid) && !(view.span->unknown & UNKNOWN_GC))
		page__add(page, STYLE_PLAIN, "The cycle collector has not run since the attach.");
	page__add_grid(page, &grid, GENERATIONS);
	page__add(page, STYLE_STRONG, "The lines that make cyclic garbage");
}

static const char *why_empty(const struct screen *screen, const struct view *view)
{
	if (!screen__readings(screen)->moments)
		return "Collecting the first interval.";
	if (view__waiting(view))
		return view__waiting(view);
	if (*screen->filter.text)
		return "No row matches the filter. Esc clears it.";
	if (screen->tab == TAB_FREELISTS && view->span->unknown & UNKNOWN_FREELIST)
		return "Freelist hits are not known for this process.";
	if (screen->tab == TAB_COLLECTOR && view->span->unknown & UNKNOWN_GC)
		return "The work of the cycle collector is not known.";
	return view->span->mode == MODE_EXACT ? "None seen." : "None among the samples.";
}

/* The column of the order stays however narrow the screen is. */
static void mark_sort(const struct screen *screen, struct grid *grid, struct phrase *title)
{
	const enum column *columns = screen__columns(screen);

	for (int i = 0; columns[i]; i++) {
		if (columns[i] != screen->sorts[screen->tab] || !grid->widths[i])
			continue;
		*title = phrase_of("%s▼", grid->columns[i].title);
		grid->columns[i] = (struct grid_column){ .title = title->text };
		grid->widths[i] = MAX(grid->widths[i], display_width(title->text));
	}
}

static void add_listing(struct screen *screen, const struct view *view, struct page *page)
{
	const struct listing *listing = &screen->listing;
	struct cursor *cursor = &screen->cursors[screen->tab];
	int room = MAX(1, page->height - page->count - 1);
	struct grid grid = { 0 };
	char line[GRID_LINE];
	struct phrase title;
	int count;

	cursor->first = MIN(MIN(cursor->first, cursor->index), MAX(0, listing->count - room));
	cursor->first = MAX(cursor->first, cursor->index - room + 1);
	count = MIN(room, listing->count - cursor->first);
	if (listing->sites) {
		grid__add_id_sites(&grid, view, listing->sites + cursor->first, count);
	} else {
		grid__add_rows(&grid, view, screen__columns(screen),
			       &(struct rows){ listing->rows.list + cursor->first, count }, count);
		mark_sort(screen, &grid, &title);
	}
	grid__fit(&grid, terminal_width());
	page__add(page, STYLE_TITLES, "%s", grid__titles(&grid, line));
	for (int i = 0; i < (int)grid__row_count(&grid); i++)
		page__add(page, cursor->first + i == cursor->index ? STYLE_SELECTED : STYLE_PLAIN,
			  "%s", grid__line(&grid, i, line));
	grid__clear(&grid);
}

void screen__draw_tab(struct screen *screen, struct page *page)
{
	struct view view = screen__view(screen);

	if (screen->tab == TAB_FREELISTS)
		add_freelists(screen, page);
	else if (screen->tab == TAB_COLLECTOR && screen__readings(screen)->moments)
		add_collections(screen, page);
	if (screen->listing.count)
		add_listing(screen, &view, page);
	else
		page__add(page, STYLE_PLAIN, "%s", why_empty(screen, &view));
}
