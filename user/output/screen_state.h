/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files of the screen share. */
#pragma once

#include "output/columns.h"
#include "output/screen.h"
#include "output/screen_terminal.h"

#define HISTORY 256
#define KEPT_MESSAGES 64
#define HEADER_HEIGHT 5
#define FOOTER_HEIGHT 2

enum tab {
	TAB_CHURN,
	TAB_GROWTH,
	TAB_FREELISTS,
	TAB_IDS,
	TAB_COLLECTOR,
	TAB_OUTPUT,
	TAB_COUNT,
};

enum overlay {
	OVERLAY_NONE,
	OVERLAY_DETAIL,
	OVERLAY_HELP
};
enum prompt {
	PROMPT_NONE,
	PROMPT_FILTER,
	PROMPT_INPUT
};
enum gauge {
	GAUGE_BORN,
	GAUGE_BYTES,
	GAUGE_KEPT,
	GAUGE_RSS,
	GAUGE_COUNT
};

struct moment {
	double seconds;
	double gauges[GAUGE_COUNT];
};

/* All that is shown. A pause keeps a copy. */
struct readings {
	struct profile last;
	struct profile recent; /* a few seconds: one interval holds too few samples for a table */
	struct profile window; /* the recent past, of up to a minute */
	const struct profile *total;
	struct moment history[HISTORY]; /* oldest first */
	int moments;
};

struct cursor {
	int index;
	int first; /* the topmost that is visible */
	struct row_key key;
	bool follows; /* it stays on its key as the order changes */
};

/* The current tab's rows, filtered and sorted. */
struct listing {
	struct rows rows;
	struct findings findings;
	struct id_site *sites;
	int count;
};

struct screen {
	struct view view;
	struct spool *spool;

	struct readings live;
	struct profile next_recent;
	struct profile next_window;
	struct readings frozen;
	struct profile frozen_total;
	bool paused;

	enum tab tab;
	bool cumulative;
	enum column sorts[TAB_COUNT];
	struct cursor cursors[TAB_COUNT];
	struct listing listing;
	bool listing_is_stale;

	enum overlay overlay;
	int scroll; /* of an overlay from its top; of the output from its end */
	enum prompt prompt;
	struct phrase filter;
	struct phrase input;

	char *messages[KEPT_MESSAGES];
	int message_count;
	u64 message_time;
};

/* Lines that are drawn as they come, within a window that scrolls. */
struct page {
	int top;
	int height;
	int scroll;
	int count;
};

void page__add(struct page *page, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* Adds at most @limit rows, and clears the grid. */
void page__add_grid(struct page *page, struct grid *grid, size_t limit);

const struct readings *screen__readings(const struct screen *screen);
/* Of the span that the current tab shows. */
struct view screen__view(const struct screen *screen);
int screen__toggle_pause(struct screen *screen);
int screen__tab_count(const struct screen *screen);

const char *tab_name(enum tab tab);
const enum column *screen__columns(const struct screen *screen);
void screen__next_sort(struct screen *screen, int step);
enum column column_of_sort_key(enum sort_key key);
void screen__move_cursor(struct screen *screen, int step);
int screen__update_listing(struct screen *screen);
void listing__clear(struct listing *listing);

void screen__draw_header(const struct screen *screen);
void screen__draw_footer(const struct screen *screen);
void screen__draw_tab(struct screen *screen, struct page *page);
void screen__draw_detail(const struct screen *screen, struct page *page);
void screen__draw_help(const struct screen *screen, struct page *page);
void screen__draw_output(struct screen *screen, struct page *page);
