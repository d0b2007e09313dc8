/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws the help, and the launched program's output. */
#include <string.h>
#include <sys/param.h>

#include "output/screen_state.h"

#define OUTPUT_TAIL (64 * 1024)
#define TAB_STOP 8

static const char *const keys[] = {
	"1-6 Tab ← →   choose a tab           Enter  stacks, source and lifetimes",
	"↑ ↓ j k       move                   Esc    go back, or clear the filter",
	"PgUp PgDn     move a page            /      filter by words",
	"Home End      first or last row      s > <  sort by another column",
	"p Space       pause the display      b      group by app line, line, ...",
	"Ctrl-L        redraw                 c      recent, or all since the attach",
	"q             quit, and print the summary; a launched program runs on",
};

static const char *const words[] = {
	"LIFE      the median lifetime",
	"TEMP      the share that died within 64 births of their own",
	"FREELIST  the share of the births that a freelist could serve and did",
	"ALIVE     born since the attach and not yet dead; KEPT is their bytes",
	"BY GC     freed by the cycle collector, not by their refcount",
	"VIA       the library call that most of the births went through",
	"HELD BY   a path from a root to a survivor, which EXAMPLE names",
	"~         a rough row: an estimate with a standard error of over 10%",
};

static void add_section(struct page *page, const char *title, const char *const *lines,
			size_t count)
{
	page__add(page, STYLE_STRONG, "%s", title);
	for (size_t i = 0; i < count; i++)
		page__add(page, STYLE_PLAIN, "  %s", lines[i]);
}

static void add_wrapped(struct page *page, const char *text)
{
	while (*text) {
		size_t length = wrap_length(text, terminal_width() - 2);

		page__add(page, STYLE_PLAIN, "  %.*s", (int)length, text);
		text += length + (text[length] == ' ');
	}
}

void screen__draw_help(const struct screen *screen, struct page *page)
{
	struct view view = screen__view(screen);
	struct caveats caveats;

	view.span = view.total;
	view__caveats(&view, TOPIC_OBJECTS | TOPIC_IDS, &caveats);
	add_section(page, "Keys", keys, ARRAY_SIZE(keys));
	page__add(page, STYLE_STRONG, "Notes");
	if (*view__cost_detail(&view).text)
		add_wrapped(page, phrase_of("So far %s.", view__cost_detail(&view).text).text);
	add_wrapped(page, "RSS also holds older objects and libraries' own malloc; KEPT does not.");
	for (int i = 0; i < caveats.count; i++)
		add_wrapped(page, caveats.list[i].text);
	for (int i = 0; i < screen->message_count; i++)
		add_wrapped(page, screen->messages[i]);
	add_section(page, "Columns", words, ARRAY_SIZE(words));
}

/* The line as a terminal would leave it, without its colours. Other controls get escaped. */
static struct phrase plain_line(const char *line, const char *end)
{
	struct phrase plain = { "" };
	size_t used = 0;

	for (; line < end && used + TAB_STOP < sizeof(plain.text); line++) {
		if (*line == '\033' && line + 1 < end && line[1] == '[') {
			for (line += 2; line < end && (u8)*line < '@'; line++)
				;
		} else if (*line == '\r') {
			used = line + 1 < end ? 0 : used;
		} else if (*line == '\t') {
			do
				plain.text[used++] = ' ';
			while (used % TAB_STOP);
		} else if (*line) {
			plain.text[used++] = *line;
		}
	}
	plain.text[used] = '\0';
	return plain;
}

void screen__draw_output(struct screen *screen, struct page *page)
{
	static char tail[OUTPUT_TAIL + 1];
	size_t size = spool__tail(screen->spool, tail, OUTPUT_TAIL);
	int lines = 0;

	if (!size) {
		page__add(page, STYLE_PLAIN, "The program has printed nothing yet.");
		return;
	}
	if (tail[size - 1] != '\n')
		tail[size++] = '\n';
	for (size_t i = 0; i < size; i++)
		lines += tail[i] == '\n';
	screen->scroll = MIN(screen->scroll, MAX(0, lines - page->height));
	page->scroll = MAX(0, lines - page->height - screen->scroll);
	for (const char *line = tail, *end; line < tail + size; line = end + 1) {
		end = rawmemchr(line, '\n');
		page__add(page, STYLE_PLAIN, "%s", plain_line(line, end).text);
	}
}
