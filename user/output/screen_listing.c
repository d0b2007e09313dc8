/* SPDX-License-Identifier: BSD-2-Clause */
/* Which rows each tab lists, and in what order. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/screen_state.h"

static const enum column *const tab_columns[TAB_COUNT] = {
	[TAB_CHURN] = (const enum column[]){ COLUMN_BORN_RATE, COLUMN_DIED_RATE, COLUMN_BYTES_RATE,
					     COLUMN_LIFE, COLUMN_TEMPORARY, COLUMN_HIT_RATE,
					     COLUMN_ALIVE, COLUMN_PID, COLUMN_TYPE, COLUMN_PLACE,
					     COLUMN_VIA, COLUMN_END },
	[TAB_GROWTH] = (const enum column[]){ COLUMN_GROWTH, COLUMN_ALIVE_BYTES, COLUMN_ALIVE,
					      COLUMN_PID, COLUMN_TYPE, COLUMN_PLACE, COLUMN_HOLDER,
					      COLUMN_EXAMPLE, COLUMN_END },
	[TAB_FREELISTS] = (const enum column[]){ COLUMN_MISSES, COLUMN_HITS, COLUMN_HIT_RATE,
						 COLUMN_ALIVE, COLUMN_PID, COLUMN_TYPE,
						 COLUMN_PLACE, COLUMN_VIA, COLUMN_END },
	[TAB_COLLECTOR] = (const enum column[]){ COLUMN_GC, COLUMN_BORN, COLUMN_BYTES, COLUMN_LIFE,
						 COLUMN_PID, COLUMN_TYPE, COLUMN_PLACE, COLUMN_VIA,
						 COLUMN_END },
};

const enum column *screen__columns(const struct screen *screen)
{
	return tab_columns[screen->tab];
}

enum column column_of_sort_key(enum sort_key key)
{
	static const enum column columns[] = {
		[SORT_BORN] = COLUMN_BORN_RATE,		 [SORT_DIED] = COLUMN_DIED_RATE,
		[SORT_BYTES] = COLUMN_BYTES_RATE,	 [SORT_ALIVE] = COLUMN_ALIVE,
		[SORT_ALIVE_BYTES] = COLUMN_ALIVE_BYTES, [SORT_TEMPORARY] = COLUMN_TEMPORARY,
		[SORT_FREELIST] = COLUMN_HIT_RATE,	 [SORT_GC] = COLUMN_GC,
	};

	return columns[key];
}

void screen__next_sort(struct screen *screen, int step)
{
	const enum column *columns = screen__columns(screen);
	enum column *sort = &screen->sorts[screen->tab];
	int figures = 0;
	int current = 0;

	for (; columns && columns[figures] < COLUMN_PID; figures++)
		if (columns[figures] == *sort)
			current = figures;
	if (figures)
		*sort = columns[(current + figures + step) % figures];
	screen->cursors[screen->tab] = (struct cursor){ 0 };
}

static double ratio(u64 part, u64 whole)
{
	return whole ? (double)MIN(part, whole) / (double)whole : -1;
}

static double column_value(enum column column, const struct row *row)
{
	const struct counts *counts = &row->counts;

	switch (column) {
	case COLUMN_DIED_RATE:
		return (double)counts->died;
	case COLUMN_BYTES:
	case COLUMN_BYTES_RATE:
		return (double)counts->bytes;
	case COLUMN_ALIVE:
		return (double)row->alive;
	case COLUMN_ALIVE_BYTES:
		return (double)row->alive_bytes;
	case COLUMN_GROWTH:
		return (double)counts__alive_bytes(counts);
	case COLUMN_LIFE:
		return counts__median_lifetime_ns(counts);
	case COLUMN_TEMPORARY:
		return ratio(counts->temporary, counts->born);
	case COLUMN_HITS:
		return (double)counts->freelist_hits;
	case COLUMN_MISSES:
		return (double)(counts->freelist_births - counts->freelist_hits);
	case COLUMN_HIT_RATE:
		return ratio(counts->freelist_hits, counts->freelist_births);
	case COLUMN_GC:
		return (double)counts->freed_by_gc;
	default:
		return (double)counts->born;
	}
}

static int compare_rows(const void *left, const void *right, void *column)
{
	const struct row *a = left;
	const struct row *b = right;
	double a_value = column_value(*(enum column *)column, a);
	double b_value = column_value(*(enum column *)column, b);

	return (a_value < b_value) - (a_value > b_value) ?:
	       (a->counts.born < b->counts.born) - (a->counts.born > b->counts.born) ?:
	       memcmp(&a->key, &b->key, sizeof(a->key));
}

static bool belongs_in(enum tab tab, const struct row *row)
{
	if (tab == TAB_GROWTH)
		return row->alive > 0 || row->alive_bytes > 0;
	if (tab == TAB_FREELISTS)
		return row->counts.freelist_births;
	return tab != TAB_COLLECTOR || row->counts.freed_by_gc;
}

static bool passes_filter(const struct screen *screen, const struct row *row)
{
	const struct catalog *catalog = screen->view.catalog;
	struct phrase wanted = screen->filter;
	struct phrase text;
	char *rest;

	if (!*wanted.text)
		return true;
	text = format_place(catalog, row_place(row->key));
	phrase__add(&text, " %s %s %s %s", catalog__name(catalog, row->key.type),
		    row->via ? format_call(catalog, catalog__frame(catalog, row->via)).text : "",
		    catalog__name(catalog, row->holder),
		    column_text(&screen->view, COLUMN_PID, row).text);
	for (char *word = strtok_r(wanted.text, " ", &rest); word;
	     word = strtok_r(NULL, " ", &rest))
		if (!strcasestr(text.text, word))
			return false;
	return true;
}

static int list_rows(struct screen *screen, const struct view *view)
{
	enum column *sort = &screen->sorts[screen->tab];
	struct rows *rows = &screen->listing.rows;
	size_t kept = 0;

	if (rows__build(rows, view->catalog, view->span, view->total, view->by))
		return log_fail(-ENOMEM, "out of memory for the screen");
	for (size_t i = 0; i < rows->count; i++)
		if (belongs_in(screen->tab, &rows->list[i]) &&
		    passes_filter(screen, &rows->list[i]))
			rows->list[kept++] = rows->list[i];
	rows->count = kept;
	screen->listing.count = (int)kept;
	*sort = *sort ?: screen__columns(screen)[0];
	if (kept)
		qsort_r(rows->list, kept, sizeof(*rows->list), compare_rows, sort);
	return 0;
}

static struct row_key key_of_site(const struct id_site *site)
{
	return (struct row_key){ .file = site->frame.file,
				 .function = site->frame.function,
				 .line = site->frame.line };
}

static int list_id_sites(struct screen *screen, const struct view *view)
{
	struct listing *listing = &screen->listing;
	int err = findings__build(&listing->findings, view->catalog, &view->rules, view->total);
	const struct id_site *site;

	if (err)
		return err;
	listing->sites = calloc(listing->findings.sites.count + 1, sizeof(*listing->sites));
	if (!listing->sites)
		return log_fail(-ENOMEM, "out of memory for the screen");
	table__for_each(&listing->findings.sites, site)
		if (passes_filter(screen, &(struct row){ .key = key_of_site(site) }))
			listing->sites[listing->count++] = *site;
	return 0;
}

void listing__clear(struct listing *listing)
{
	rows__free(&listing->rows);
	findings__clear(&listing->findings);
	free(listing->sites);
	*listing = (struct listing){ 0 };
}

static struct row_key key_at(const struct listing *listing, int index)
{
	return listing->sites ? key_of_site(&listing->sites[index]) : listing->rows.list[index].key;
}

void screen__move_cursor(struct screen *screen, int step)
{
	struct cursor *cursor = &screen->cursors[screen->tab];

	cursor->index = MAX(0, MIN(cursor->index + step, screen->listing.count - 1));
	cursor->follows = cursor->index > 0;
	if (screen->listing.count)
		cursor->key = key_at(&screen->listing, cursor->index);
}

static void find_cursor(struct screen *screen)
{
	struct cursor *cursor = &screen->cursors[screen->tab];

	for (int i = 0; cursor->follows && i < screen->listing.count; i++) {
		struct row_key key = key_at(&screen->listing, i);

		if (!memcmp(&key, &cursor->key, sizeof(key)))
			cursor->index = i;
	}
	/* An open row stays open, even while it is missing from the list. */
	if (screen->overlay != OVERLAY_DETAIL)
		screen__move_cursor(screen, 0);
}

int screen__update_listing(struct screen *screen)
{
	struct view view = screen__view(screen);
	int err = 0;

	if (!screen->listing_is_stale)
		return 0;
	listing__clear(&screen->listing);
	if (screen->tab == TAB_IDS)
		err = list_id_sites(screen, &view);
	else if (screen->tab != TAB_OUTPUT)
		err = list_rows(screen, &view);
	screen->listing_is_stale = err;
	find_cursor(screen);
	return err;
}
