/* SPDX-License-Identifier: BSD-2-Clause */
/* What the keys do. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "output/screen_state.h"

#define CONTROL(letter) ((letter) - '@')
#define FAR (INT_MAX / 2)
#define LONGEST_INPUT 250

static void edit(struct phrase *phrase, wint_t key)
{
	size_t length = strlen(phrase->text);

	if (key == PRESS_BACKSPACE) {
		while (length && ((u8)phrase->text[--length] & 0xc0) == 0x80)
			;
		phrase->text[length] = '\0';
	} else if (key == CONTROL('U') || key == PRESS_ESCAPE) {
		phrase->text[0] = '\0';
	} else if (key >= ' ' && key < PRESS_NONE && length < LONGEST_INPUT) {
		phrase__add(phrase, "%lc", key);
	}
}

static void answer_prompt(struct screen *screen, wint_t key)
{
	if (screen->prompt == PROMPT_FILTER) {
		edit(&screen->filter, key);
		screen->cursors[screen->tab] = (struct cursor){ 0 };
	} else if (key == '\n') {
		spool__send_line(screen->spool, screen->input.text);
		screen->input = (struct phrase){ "" };
	} else {
		edit(&screen->input, key);
	}
	if (key == '\n' || key == PRESS_ESCAPE)
		screen->prompt = PROMPT_NONE;
}

static int distance_of(wint_t key)
{
	int page = MAX(1, terminal_height() - HEADER_HEIGHT - FOOTER_HEIGHT - 1);

	switch (key) {
	case PRESS_UP:
	case 'k':
		return -1;
	case PRESS_DOWN:
	case 'j':
		return 1;
	case PRESS_PAGE_UP:
		return -page;
	case PRESS_PAGE_DOWN:
		return page;
	case PRESS_HOME:
	case 'g':
		return -FAR;
	case PRESS_END:
	case 'G':
		return FAR;
	default:
		return 0;
	}
}

static void move_by(struct screen *screen, int distance)
{
	if (screen->overlay)
		screen->scroll = MAX(0, MIN(FAR, screen->scroll + distance));
	else if (screen->tab == TAB_OUTPUT)
		screen->scroll = MAX(0, MIN(FAR, screen->scroll - distance));
	else
		screen__move_cursor(screen, distance);
}

static void show(struct screen *screen, enum tab tab, enum overlay overlay)
{
	screen->tab = tab;
	screen->overlay = overlay;
	screen->scroll = 0;
}

static void press_in_listing(struct screen *screen, wint_t key)
{
	switch (key) {
	case '\n':
		if (screen->listing.count)
			show(screen, screen->tab, OVERLAY_DETAIL);
		break;
	case 's':
	case '>':
	case '<':
		screen__next_sort(screen, key == '<' ? -1 : 1);
		break;
	case 'b':
		screen->view.by = (screen->view.by + 1) % (BY_PID + 1);
		memset(screen->cursors, 0, sizeof(screen->cursors));
		break;
	case 'c':
		screen->cumulative = !screen->cumulative;
		break;
	case '/':
		screen->prompt = PROMPT_FILTER;
		break;
	case PRESS_ESCAPE:
		screen->filter = (struct phrase){ "" };
		break;
	default:
		break;
	}
}

static void press(struct screen *screen, wint_t key)
{
	wint_t tabs = screen__tab_count(screen);

	if (key >= '1' && key < '1' + tabs)
		show(screen, key - '1', OVERLAY_NONE);
	else if (screen->overlay && (key == PRESS_ESCAPE || key == PRESS_LEFT || key == '\n' ||
				     key == PRESS_BACKSPACE))
		show(screen, screen->tab, OVERLAY_NONE);
	else if (key == '\t' || key == PRESS_RIGHT)
		show(screen, (screen->tab + 1) % tabs, OVERLAY_NONE);
	else if (key == PRESS_BACK_TAB || key == PRESS_LEFT)
		show(screen, (screen->tab + tabs - 1) % tabs, OVERLAY_NONE);
	else if (key == '?' || key == 'h')
		show(screen, screen->tab,
		     screen->overlay == OVERLAY_HELP ? OVERLAY_NONE : OVERLAY_HELP);
	else if (key == 'p' || key == ' ')
		screen__toggle_pause(screen);
	else if (key == CONTROL('L'))
		terminal_repaint();
	else if (!screen->overlay && screen->tab != TAB_OUTPUT)
		press_in_listing(screen, key);
	else if (!screen->overlay && key == 'i')
		screen->prompt = PROMPT_INPUT;
}

bool screen__read_keys(struct screen *screen)
{
	wint_t key;

	while ((key = terminal_key()) != PRESS_NONE) {
		if (!screen->prompt && (key == 'q' || key == 'Q'))
			return false;
		if (!screen->prompt && distance_of(key)) {
			move_by(screen, distance_of(key));
			continue;
		}
		if (screen->prompt)
			answer_prompt(screen, key);
		else
			press(screen, key);
		/* The next key may already be waiting, and must act on the new list. */
		screen->listing_is_stale = true;
		screen__update_listing(screen);
	}
	return !terminal_hung_up();
}
