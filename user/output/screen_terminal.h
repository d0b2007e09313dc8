/* SPDX-License-Identifier: BSD-2-Clause */
/* The terminal under the screen: taking it, drawing on it, and always giving it back. */
#pragma once

#include <wchar.h>

#include "types.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ACCENT,
	STYLE_WARNING,
	STYLE_TITLES,
	STYLE_SELECTED,
	STYLE_COUNT,
};

/* Characters are themselves; these lie beyond Unicode. */
enum key {
	PRESS_NONE = 0x110000,
	PRESS_UP,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
	PRESS_BACKSPACE,
	PRESS_OTHER,
};

#define PRESS_ESCAPE 27

/* The descriptor that keys come from, or -1 if there is no terminal fit for a full screen. */
int terminal_keyboard(void);

int terminal_take(void);
void terminal_give_back(void);
bool terminal_is_taken(void);
/* Stops this process with the terminal restored, and returns when it is continued. */
void terminal_suspend(void);
void terminal_resize(void);
void terminal_repaint(void);

wint_t terminal_key(void);
bool terminal_hung_up(void);

int terminal_width(void);
int terminal_height(void);

void terminal_erase(void);
/* Escapes @text and cuts it at the right edge. Returns the column after it. */
int terminal_put(int y, int x, enum style style, const char *text);
/* The same, with the style running on to the right edge. */
void terminal_put_row(int y, enum style style, const char *text);
void terminal_show(void);
