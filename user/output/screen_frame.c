/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws what surrounds every tab: the header above and the keys below. */
#include <math.h>
#include <sys/param.h>

#include "output/screen_state.h"
#include "util/clock.h"

#define GAUGE_TEXT_WIDTH 19
#define TREND_WIDTH 14
#define TREND_SECONDS 60
#define MESSAGE_NS (8 * NS_PER_SECOND)

/* A rate is drawn from zero. A level is drawn from its least, or its movement would not show. */
static void draw_sparkline(const struct readings *readings, enum gauge gauge, int y, int x,
			   int width)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	int first = MAX(0, readings->moments - width);
	double least = gauge < GAUGE_KEPT ? 0 : INFINITY;
	double most = 0;

	for (int i = first; i < readings->moments; i++) {
		least = fmin(least, readings->history[i].gauges[gauge]);
		most = fmax(most, readings->history[i].gauges[gauge]);
	}
	for (int i = first; i < readings->moments; i++) {
		double value = readings->history[i].gauges[gauge];
		long level = most > least ? lround(7 * (value - least) / (most - least)) : 0;

		x = terminal_put(y, x, STYLE_ACCENT, bars[level]);
	}
}

static struct phrase trend_of(const struct readings *readings, enum gauge gauge)
{
	const struct moment *now = &readings->history[readings->moments - 1];
	const struct moment *then = now;

	while (then > readings->history &&
	       now->seconds - then->seconds < fmin(TREND_SECONDS, now->seconds / 2))
		then--;
	if (now->seconds <= then->seconds)
		return (struct phrase){ "" };
	return phrase_of("%s/min", format_growth(60 * (now->gauges[gauge] - then->gauges[gauge]) /
						 (now->seconds - then->seconds))
					   .text);
}

static void draw_gauge(const struct readings *readings, enum gauge gauge)
{
	static const char *const labels[GAUGE_COUNT] = { "born/s", "bytes/s", "kept", "RSS" };
	bool is_level = gauge >= GAUGE_KEPT;
	bool known = gauge == GAUGE_BORN || gauge == GAUGE_RSS ||
		     !(readings->last.unknown & UNKNOWN_BYTES);
	int split = MAX(GAUGE_TEXT_WIDTH, (terminal_width() - TREND_WIDTH) / 2);
	int end = is_level ? terminal_width() - TREND_WIDTH - 1 : split - 2;
	int x = is_level ? split : 0;
	int y = 1 + (int)gauge % 2;
	double value;

	x = terminal_put(y, x, STYLE_PLAIN,
			 phrase_of("%-*s", is_level ? 4 : 7, labels[gauge]).text);
	if (!readings->moments || !known)
		return;
	value = readings->history[readings->moments - 1].gauges[gauge];
	x = terminal_put(
		y, x, STYLE_STRONG,
		phrase_of(" %9s ", (gauge ? format_bytes : format_count)(value).text).text);
	draw_sparkline(readings, gauge, y, x, end - x);
	if (is_level && end >= x)
		terminal_put(y, MIN(end, x + readings->moments) + 1, STYLE_PLAIN,
			     trend_of(readings, gauge).text);
}

static void draw_title(const struct screen *screen, const struct view *last)
{
	u64 lost = profile__lost(last->total);
	struct phrase subject = view__subject(last);
	struct phrase cost = view__cost(last);
	struct phrase losses = phrase_of("lost %s", format_count((double)lost).text);
	int x = terminal_width() - display_width(losses.text) - display_width(cost.text) - 4;

	if (!screen__readings(screen)->moments) {
		terminal_put(0, 0, STYLE_STRONG, "objsnoop top");
		return;
	}
	/* Where the line is too long, a loss matters more than a name. */
	x = MAX(0, MIN(x, terminal_put(0, 0, STYLE_STRONG, subject.text)));
	x = terminal_put(0, x, STYLE_PLAIN,
			 phrase_of("  %s%s", cost.text, *cost.text ? "  " : "").text);
	terminal_put(0, x, lost ? STYLE_WARNING : STYLE_PLAIN, phrase_of("%s  ", losses.text).text);
}

static struct phrase describe_ids(const struct profile *total, const struct id_counts *ids)
{
	const char *bound = total->unknown & UNKNOWN_ID_TOTALS ? "≥" : "";

	return phrase_of("collisions %s%s  reuses %s%s", bound,
			 format_count((double)ids->collisions).text, bound,
			 format_count((double)ids->reuses).text);
}

static void draw_totals(const struct view *last)
{
	struct row sum = view__sum(last);
	struct phrase temporary = column_text(last, COLUMN_TEMPORARY, &sum);
	struct phrase hit_rate = column_text(last, COLUMN_HIT_RATE, &sum);
	struct phrase line =
		phrase_of("died/s  %9s", column_text(last, COLUMN_DIED_RATE, &sum).text);
	struct findings findings;
	const struct id_counts *ids = &findings.counts;
	int x;

	if (*temporary.text)
		phrase__add(&line, "  temp %s", temporary.text);
	if (*hit_rate.text)
		phrase__add(&line, "  freelist %s", hit_rate.text);
	x = terminal_put(3, 0, STYLE_PLAIN, line.text);
	if (!findings__build(&findings, last->catalog, &last->rules, last->total) && ids->calls)
		terminal_put(3, x + 2, ids->collisions ? STYLE_WARNING : STYLE_PLAIN,
			     describe_ids(last->total, ids).text);
	findings__clear(&findings);
}

static void draw_tabs(const struct screen *screen)
{
	int x = 0;

	for (int tab = 0; tab < screen__tab_count(screen); tab++)
		x = terminal_put(HEADER_HEIGHT - 1, x,
				 tab == (int)screen->tab ? STYLE_SELECTED : STYLE_PLAIN,
				 phrase_of(" %d %s ", tab + 1, tab_name(tab)).text);
	if (screen->paused)
		terminal_put(HEADER_HEIGHT - 1, x + 2, STYLE_WARNING, "PAUSED");
}

void screen__draw_header(const struct screen *screen)
{
	const struct readings *readings = screen__readings(screen);
	struct view last = screen__view(screen);

	last.span = &readings->last;
	draw_title(screen, &last);
	for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
		draw_gauge(readings, gauge);
	if (readings->moments)
		draw_totals(&last);
	draw_tabs(screen);
}

static struct phrase describe_listing(const struct screen *screen, const struct view *view)
{
	static const char *const groupings[] = { "app line", "line", "function", "type", "pid" };
	struct phrase text = format_amount(screen->listing.count, "row");

	if (screen->tab != TAB_IDS)
		phrase__add(&text, " by %s", groupings[view->by]);
	phrase__add(&text, ", %s %s", view->span == view->total ? "all" : "last",
		    format_duration(view->span->seconds * 1e9).text);
	if (*screen->filter.text)
		phrase__add(&text, ", filter \"%s\"", screen->filter.text);
	if (view->span->mode == MODE_SAMPLED && screen->tab != TAB_IDS)
		phrase__add(&text, "; ~ marks a rough row");
	return text;
}

static void draw_status(const struct screen *screen, int y)
{
	struct view view = screen__view(screen);
	struct phrase text = describe_listing(screen, &view);
	struct caveats caveats;

	if (screen->message_count && now_ns() - screen->message_time < MESSAGE_NS) {
		terminal_put(y, 0, STYLE_WARNING, screen->messages[screen->message_count - 1]);
		return;
	}
	if (screen->overlay || screen->tab == TAB_OUTPUT || !screen__readings(screen)->moments)
		return;
	view.span = view.total;
	view__caveats(&view, screen->tab == TAB_IDS ? TOPIC_IDS : TOPIC_OBJECTS, &caveats);
	if (caveats.count)
		phrase__add(&text, "; %s under ?", format_amount(caveats.count, "note").text);
	terminal_put(y, 0, STYLE_FAINT, text.text);
}

static const char *const *key_hints(const struct screen *screen)
{
	static const char *const listing[] = { "?", "Help",   "Enter", "Open",	"s", "Sort",
					       "/", "Filter", "b",     "Group", "c", "Totals",
					       "p", "Pause",  "q",     "Quit",	NULL };
	static const char *const overlay[] = { "Esc",	"Back", "↑↓",	"Scroll", "p",
					       "Pause", "q",	"Quit", NULL };
	static const char *const output[] = { "?",	"Help", "↑↓",
					      "Scroll", "i",	"Type a line to the program",
					      "q",	"Quit", NULL };

	return screen->overlay ? overlay : screen->tab == TAB_OUTPUT ? output : listing;
}

void screen__draw_footer(const struct screen *screen)
{
	bool filtering = screen->prompt == PROMPT_FILTER;
	int y = terminal_height() - 1;
	int x = 0;

	if (y <= HEADER_HEIGHT)
		return;
	draw_status(screen, y - 1);
	if (screen->prompt) {
		x = terminal_put(y, x, STYLE_STRONG, filtering ? "Filter: " : "Input: ");
		x = terminal_put(y, x, STYLE_PLAIN,
				 (filtering ? &screen->filter : &screen->input)->text);
		terminal_put(y, x, STYLE_SELECTED, " ");
		return;
	}
	for (const char *const *hint = key_hints(screen); *hint; hint += 2) {
		x = terminal_put(y, x, STYLE_STRONG, hint[0]);
		x = terminal_put(y, x + 1, STYLE_ACCENT, hint[1]) + 2;
	}
}
