/* SPDX-License-Identifier: BSD-2-Clause */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/screen_state.h"
#include "util/clock.h"

#define HALF_RECENT_SECONDS 4
#define HALF_WINDOW_SECONDS 30

/* When there are too many, the first and the latest are the ones that explain. */
static void keep_message(void *ctx, const char *message)
{
	struct screen *screen = ctx;
	char *copy = strdup(message);

	if (!copy)
		return;
	if (screen->message_count == KEPT_MESSAGES)
		free(screen->messages[--screen->message_count]);
	screen->messages[screen->message_count++] = copy;
	screen->message_time = now_ns();
}

static void readings__init(struct readings *readings, const struct profile *total)
{
	profile__init(&readings->last, total->mode);
	profile__init(&readings->recent, total->mode);
	profile__init(&readings->window, total->mode);
	readings->total = total;
}

static void readings__clear(struct readings *readings)
{
	profile__clear(&readings->last);
	profile__clear(&readings->recent);
	profile__clear(&readings->window);
}

int screen__new(const struct view *view, struct spool *spool, struct screen **result)
{
	struct screen *screen = calloc(1, sizeof(*screen));

	if (!screen)
		return log_fail(-ENOMEM, "out of memory for the screen");
	screen->view = *view;
	screen->spool = spool;
	readings__init(&screen->live, view->total);
	readings__init(&screen->frozen, &screen->frozen_total);
	profile__init(&screen->next_recent, view->total->mode);
	profile__init(&screen->next_window, view->total->mode);
	profile__init(&screen->frozen_total, view->total->mode);
	screen->sorts[TAB_CHURN] = column_of_sort_key(view->sort);
	screen->listing_is_stale = true;
	log_redirect(keep_message, screen);
	*result = screen;
	return 0;
}

void screen__free(struct screen *screen)
{
	if (!screen)
		return;
	terminal_give_back();
	log_redirect(NULL, NULL);
	for (int i = 0; i < screen->message_count; i++) {
		log_note("%s", screen->messages[i]);
		free(screen->messages[i]);
	}
	listing__clear(&screen->listing);
	readings__clear(&screen->live);
	readings__clear(&screen->frozen);
	profile__clear(&screen->next_recent);
	profile__clear(&screen->next_window);
	profile__clear(&screen->frozen_total);
	free(screen);
}

const struct readings *screen__readings(const struct screen *screen)
{
	return screen->paused ? &screen->frozen : &screen->live;
}

struct view screen__view(const struct screen *screen)
{
	const struct readings *readings = screen__readings(screen);
	struct view view = screen->view;

	view.span = view.total = readings->total;
	if (screen->tab == TAB_CHURN && !screen->cumulative)
		view.span = view.total->mode == MODE_SAMPLED ? &readings->recent : &readings->last;
	else if (screen->tab == TAB_GROWTH && !screen->cumulative)
		view.span = &readings->window;
	return view;
}

int screen__tab_count(const struct screen *screen)
{
	return screen->spool ? TAB_COUNT : TAB_OUTPUT;
}

static int copy_profile(struct profile *copy, const struct profile *profile)
{
	profile__clear(copy);
	return profile__add(copy, profile);
}

int screen__toggle_pause(struct screen *screen)
{
	struct readings *frozen = &screen->frozen;
	const struct readings *live = &screen->live;

	if (screen->paused) {
		readings__clear(frozen);
		profile__clear(&screen->frozen_total);
	} else if (copy_profile(&frozen->last, &live->last) ||
		   copy_profile(&frozen->recent, &live->recent) ||
		   copy_profile(&frozen->window, &live->window) ||
		   copy_profile(&screen->frozen_total, live->total)) {
		return log_fail(-ENOMEM, "out of memory: cannot pause");
	}
	memcpy(frozen->history, live->history, sizeof(live->history));
	frozen->moments = live->moments;
	screen->paused = !screen->paused;
	return 0;
}

static void add_moment(struct screen *screen, const struct profile *interval)
{
	struct readings *live = &screen->live;
	struct view view = { .span = interval, .total = live->total };
	struct row sum = view__sum(&view);

	if (live->moments == HISTORY)
		memmove(live->history, live->history + 1, --live->moments * sizeof(*live->history));
	live->history[live->moments++] = (struct moment){
		.seconds = live->total->seconds,
		.gauges = {
			[GAUGE_BORN] = view__per_second(&view, (double)sum.counts.born),
			[GAUGE_BYTES] = view__per_second(&view, (double)sum.counts.bytes),
			[GAUGE_KEPT] = (double)sum.alive_bytes,
			[GAUGE_RSS] = (double)profile__usage(interval).rss,
		},
	};
}

/* @window covers between one and two times @half: @next takes its place whenever it is that old. */
static int slide(struct profile *window, struct profile *next, const struct profile *interval,
		 double half)
{
	if (profile__add(window, interval) || profile__add(next, interval))
		return -ENOMEM;
	if (next->seconds >= half) {
		profile__clear(window);
		*window = *next;
		profile__init(next, interval->mode);
	}
	return 0;
}

int screen__add_interval(struct screen *screen, const struct profile *interval)
{
	struct readings *live = &screen->live;
	/* Early on the windows are shorter, so that a program's start soon drops out of them. */
	double third = live->total->seconds / 3;

	if (copy_profile(&live->last, interval) ||
	    slide(&live->recent, &screen->next_recent, interval, MIN(HALF_RECENT_SECONDS, third)) ||
	    slide(&live->window, &screen->next_window, interval, MIN(HALF_WINDOW_SECONDS, third)))
		return log_fail(-ENOMEM, "out of memory for the screen");
	add_moment(screen, interval);
	screen->listing_is_stale |= !screen->paused;
	return 0;
}

void page__add(struct page *page, enum style style, const char *format, ...)
{
	int y = page->count++ - page->scroll;
	char text[GRID_LINE];
	va_list args;

	if (y < 0 || y >= page->height)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	terminal_put_row(page->top + y, style, text);
}

void page__add_grid(struct page *page, struct grid *grid, size_t limit)
{
	size_t rows = MIN(grid__row_count(grid), limit);
	char line[GRID_LINE];

	grid__fit(grid, terminal_width());
	if (rows)
		page__add(page, STYLE_TITLES, "%s", grid__titles(grid, line));
	for (size_t row = 0; row < rows; row++)
		page__add(page, STYLE_PLAIN, "%s", grid__line(grid, row, line));
	grid__clear(grid);
}

static struct page blank_body(void)
{
	terminal_erase();
	return (struct page){
		.top = HEADER_HEIGHT,
		.height = MAX(0, terminal_height() - HEADER_HEIGHT - FOOTER_HEIGHT),
	};
}

/* Its length is known only once it is drawn, so scrolling too far takes a second pass. */
static void draw_overlay(struct screen *screen)
{
	for (;;) {
		struct page page = blank_body();
		int furthest;

		page.scroll = screen->scroll;
		if (screen->overlay == OVERLAY_HELP)
			screen__draw_help(screen, &page);
		else
			screen__draw_detail(screen, &page);
		furthest = MAX(0, page.count - page.height);
		if (screen->scroll <= furthest)
			return;
		screen->scroll = furthest;
	}
}

int screen__draw(struct screen *screen)
{
	int err = terminal_is_taken() ? 0 : terminal_take();
	struct page page;

	err = err ?: screen__update_listing(screen);
	if (err)
		return err;
	page = blank_body();
	if (screen->overlay)
		draw_overlay(screen);
	else if (screen->tab == TAB_OUTPUT)
		screen__draw_output(screen, &page);
	else
		screen__draw_tab(screen, &page);
	screen__draw_footer(screen);
	screen__draw_header(screen);
	terminal_show();
	return 0;
}
