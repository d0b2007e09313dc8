/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws one row in full: its source, its lifetimes and its stacks, or its id findings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/screen_state.h"
#include "output/story.h"

#define MOST_STACKS 10
#define MOST_BARS 8
#define LONGEST_BAR 40

struct stack_share {
	u32 stack;
	u32 pid;
	struct counts counts;
};

/* The cells behind one row, since the attach. */
struct detail {
	struct view view;
	struct row row;
	struct table stacks; /* of struct stack_share */
	u32 pid;
};

static bool is_of_row(const struct detail *detail, const struct cell_key *cell)
{
	struct row_key key = row_key_of(detail->view.catalog, cell, detail->view.by);

	return !memcmp(&key, &detail->row.key, sizeof(key));
}

static int compare_shares(const void *left, const void *right)
{
	const struct counts *a = &((const struct stack_share *)left)->counts;
	const struct counts *b = &((const struct stack_share *)right)->counts;

	return (a->born < b->born) - (a->born > b->born)
		       ?: (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static void gather(struct detail *detail)
{
	const struct cell *cell;

	table__for_each(&detail->view.total->cells, cell) {
		struct stack_share *share;

		if (!is_of_row(detail, &cell->key))
			continue;
		counts__add(&detail->row.counts, &cell->counts);
		detail->pid = cell->key.pid;
		share = table__get(&detail->stacks, &cell->key.stack);
		if (!share)
			continue;
		share->pid = cell->key.pid;
		counts__add(&share->counts, &cell->counts);
	}
	detail->row.alive = counts__alive(&detail->row.counts);
	detail->row.alive_bytes = counts__alive_bytes(&detail->row.counts);
	if (detail->stacks.count)
		qsort(detail->stacks.items, detail->stacks.count, sizeof(struct stack_share),
		      compare_shares);
}

static void add_source(struct page *page, const struct view *view, u32 pid, struct frame frame)
{
	struct phrase source = source_text(view, pid, frame);

	if (frame.file)
		page__add(page, STYLE_FAINT, "%s", catalog__name(view->catalog, frame.file));
	if (*source.text)
		page__add(page, STYLE_ACCENT, "%5d  %s", frame.line, source.text);
}

static void add_figures(struct page *page, struct detail *detail)
{
	static const enum column columns[] = {
		COLUMN_BORN, COLUMN_DIED,      COLUMN_ALIVE,	COLUMN_BYTES, COLUMN_ALIVE_BYTES,
		COLUMN_LIFE, COLUMN_TEMPORARY, COLUMN_HIT_RATE, COLUMN_GC,    COLUMN_END,
	};
	struct grid grid = { 0 };

	grid__add_rows(&grid, &detail->view, columns, &(struct rows){ &detail->row, 1 }, 1);
	page__add_grid(page, &grid, 1);
}

static void add_holder(struct page *page, const struct detail *detail)
{
	const struct profile *total = detail->view.total;
	const struct holder *best = NULL;
	const struct holder *holder;
	s64 most = 0;

	table__for_each(&total->holders, holder) {
		const struct cell *cell = table__find(&total->cells, &holder->key);
		s64 held = cell ? counts__alive(&cell->counts) + counts__alive_bytes(&cell->counts)
				: 0;

		if (held > most && is_of_row(detail, &holder->key)) {
			best = holder;
			most = held;
		}
	}
	if (!best)
		return;
	page__add(page, STYLE_STRONG, "Held by %s",
		  catalog__name(detail->view.catalog, best->path));
	page__add(page, STYLE_PLAIN, "  objsnoop inspect %#llx -p %u", best->example,
		  best->key.pid);
}

static void add_bar(struct page *page, int bucket, double deaths, double all)
{
	struct phrase limit = phrase_of("longer");
	struct phrase bar = { "" };

	if (bucket < LIFETIME_BUCKETS - 1)
		limit = phrase_of("under %s",
				  format_duration((double)(LIFETIME_UNIT_NS << bucket)).text);
	for (int i = 0; i < (int)ceil(LONGEST_BAR * deaths / all); i++)
		phrase__add(&bar, "■");
	page__add(page, STYLE_PLAIN, "  %s%*s %s", limit.text, 20 - display_width(limit.text),
		  format_share(deaths, all).text, bar.text);
}

static void add_lifetimes(struct page *page, const struct counts *counts)
{
	int first = LIFETIME_BUCKETS;
	double all = 0;
	int last = 0;
	int step;

	for (int i = 0; i < LIFETIME_BUCKETS; i++) {
		if (!counts->lifetimes[i])
			continue;
		first = MIN(first, i);
		last = i;
		all += (double)counts->lifetimes[i];
	}
	if (!all)
		return;
	page__add(page, STYLE_STRONG, "Lifetimes");
	step = (last - first) / MOST_BARS + 1;
	for (int i = first; i <= last; i += step) {
		double deaths = 0;

		for (int j = i; j < MIN(i + step, LIFETIME_BUCKETS); j++)
			deaths += (double)counts->lifetimes[j];
		add_bar(page, i + step - 1, deaths, all);
	}
}

static void add_frames(struct page *page, const struct view *view, u32 pid, u32 stack)
{
	for (; stack; stack = catalog__stack(view->catalog, stack).caller) {
		struct frame frame = stack_site(view->catalog, stack);
		int y = page->count - page->scroll;
		bool visible = y >= 0 && y < page->height;

		page__add(page, frame.app ? STYLE_PLAIN : STYLE_FAINT, "    %s   %s",
			  format_place(view->catalog, frame).text,
			  visible ? source_text(view, pid, frame).text : "");
	}
}

static void add_stacks(struct page *page, const struct detail *detail)
{
	const struct counts *all = &detail->row.counts;

	for (u32 i = 0; i < MIN(detail->stacks.count, MOST_STACKS); i++) {
		const struct stack_share *share = table__at(&detail->stacks, i);

		page__add(page, STYLE_STRONG, "Stack %u of %u: %s of the %s", i + 1,
			  detail->stacks.count,
			  all->born
				  ? format_share((double)share->counts.born, (double)all->born).text
				  : format_share((double)share->counts.bytes, (double)all->bytes)
					    .text,
			  all->born ? "births" : "bytes");
		add_frames(page, &detail->view, share->pid, share->stack);
	}
}

static void add_row_detail(struct page *page, const struct view *view, struct row_key key)
{
	struct detail detail = {
		.view = *view,
		.row = { .key = key },
		.stacks = TABLE_OF(struct stack_share, stack),
	};
	struct phrase title = column_text(view, COLUMN_TYPE, &detail.row);
	struct phrase place = column_text(view, COLUMN_PLACE, &detail.row);

	gather(&detail);
	if (view->by == BY_PID)
		title = phrase_of("pid %u", key.pid);
	page__add(page, STYLE_STRONG, "%s%s%s, since the attach", title.text,
		  *place.text ? " at " : "", place.text);
	add_source(page, view, detail.pid, row_place(key));
	add_figures(page, &detail);
	add_holder(page, &detail);
	add_lifetimes(page, &detail.row.counts);
	add_stacks(page, &detail);
	table__clear(&detail.stacks);
}

static bool is_line(struct frame frame, struct row_key key)
{
	return frame.file == key.file && frame.line == key.line;
}

static void add_id_detail(struct page *page, const struct view *view,
			  const struct findings *findings, struct row_key key)
{
	struct frame line = row_place(key);
	const struct finding *finding;
	int start;

	page__add(page, STYLE_STRONG, "id() at %s", format_place(view->catalog, line).text);
	add_source(page, view, profile__usage(view->total).pid, line);
	start = page->count;
	table__for_each(&findings->groups, finding) {
		const struct id_key *call = &finding->story.key;
		struct story story;

		if (!is_line(finding->origin, key) &&
		    !is_line(stack_site(view->catalog, call->stack), key))
			continue;
		story__tell(&story, view, finding);
		page__add(page, call->verdict == ID_COLLISION ? STYLE_WARNING : STYLE_STRONG,
			  "%s%s", story.verdict, story.headline.text);
		for (int i = 0; i < story.line_count; i++)
			page__add(page, STYLE_PLAIN, "  %s", story.lines[i].text);
		page__add(page, STYLE_PLAIN, "  stack");
		add_frames(page, view, call->pid, call->stack);
	}
	if (page->count == start)
		page__add(page, STYLE_PLAIN, "No finding starts at this line.");
}

void screen__draw_detail(const struct screen *screen, struct page *page)
{
	struct row_key key = screen->cursors[screen->tab].key;
	struct view view = screen__view(screen);

	view.span = view.total;
	if (screen->tab == TAB_IDS)
		add_id_detail(page, &view, &screen->listing.findings, key);
	else
		add_row_detail(page, &view, key);
}
