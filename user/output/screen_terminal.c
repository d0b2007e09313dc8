/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/screen_terminal.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "output/grid.h"
#include "util/escape.h"

/* Last, as it defines common words like "columns" as macros. */
#include <term.h>

#define ESCAPE_DELAY_MS 25

static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE, SIGUSR1,
				     SIGSEGV, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ, SIGSYS };

static SCREEN *curses;
static FILE *keyboard;
static attr_t attributes[STYLE_COUNT];
static struct termios shell_settings;
static struct phrase leaving_codes;

static bool can_move_cursor(void)
{
	int problem;
	bool can;

	if (setupterm(NULL, STDOUT_FILENO, &problem) != OK)
		return false;
	can = cursor_address;
	del_curterm(cur_term);
	return can;
}

int terminal_keyboard(void)
{
	if (!keyboard && isatty(STDOUT_FILENO) && tcgetpgrp(STDOUT_FILENO) == getpgrp() &&
	    can_move_cursor())
		keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	return keyboard ? fileno(keyboard) : -1;
}

/* endwin() is not safe in a signal handler, so what it would write is prepared beforehand. */
static void restore_and_die(int number)
{
	ssize_t written = write(STDOUT_FILENO, leaving_codes.text, strlen(leaving_codes.text));

	(void)written;
	tcsetattr(STDOUT_FILENO, TCSANOW, &shell_settings);
	signal(number, SIG_DFL);
	raise(number);
}

static void swap_fatal_handlers(sighandler_t from, sighandler_t to)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		struct sigaction current;

		if (!sigaction(fatal_signals[i], NULL, &current) && current.sa_handler == from)
			signal(fatal_signals[i], to);
	}
}

static int add_leaving_code(int byte)
{
	phrase__add(&leaving_codes, "%c", byte);
	return byte;
}

static void prepare_for_crash(void)
{
	const char *codes[] = { exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode };

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (codes[i])
			tputs(codes[i], 1, add_leaving_code);
	swap_fatal_handlers(SIG_DFL, restore_and_die);
}

static void colour_style(enum style style, short foreground, short background, attr_t more)
{
	init_pair((short)style, foreground, background);
	attributes[style] = COLOR_PAIR(style) | more;
}

static void choose_styles(void)
{
	attributes[STYLE_STRONG] = A_BOLD;
	attributes[STYLE_FAINT] = A_DIM;
	attributes[STYLE_WARNING] = A_BOLD;
	attributes[STYLE_TITLES] = A_BOLD | A_UNDERLINE;
	attributes[STYLE_SELECTED] = A_REVERSE;
	if (*(getenv("NO_COLOR") ?: "") || !has_colors() || start_color() != OK ||
	    use_default_colors() != OK)
		return;
	colour_style(STYLE_ACCENT, COLOR_CYAN, -1, 0);
	colour_style(STYLE_WARNING, COLOR_RED, -1, A_BOLD);
	colour_style(STYLE_TITLES, COLOR_BLACK, COLOR_GREEN, 0);
	colour_style(STYLE_SELECTED, COLOR_BLACK, COLOR_CYAN, 0);
}

int terminal_take(void)
{
	tcgetattr(STDOUT_FILENO, &shell_settings);
	curses = newterm(NULL, stdout, keyboard);
	if (!curses)
		return log_fail(-ENOTTY, "cannot use this terminal; check TERM, or use -o FILE");
	prepare_for_crash();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	choose_styles();
	return 0;
}

void terminal_give_back(void)
{
	if (!curses)
		return;
	endwin();
	swap_fatal_handlers(restore_and_die, SIG_DFL);
	delscreen(curses);
	curses = NULL;
}

bool terminal_is_taken(void)
{
	return curses;
}

void terminal_suspend(void)
{
	struct sigaction stop = { .sa_handler = SIG_DFL };
	struct sigaction ours;

	if (curses)
		endwin();
	sigaction(SIGTSTP, &stop, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
	if (curses)
		refresh();
	terminal_resize();
}

void terminal_resize(void)
{
	struct winsize size;

	if (curses && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
	terminal_repaint();
}

void terminal_repaint(void)
{
	if (curses)
		clearok(curscr, true);
}

wint_t terminal_key(void)
{
	static const wint_t meanings[][2] = {
		{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
		{ KEY_BTAB, PRESS_BACK_TAB }, { KEY_BACKSPACE, PRESS_BACKSPACE },
		{ KEY_ENTER, '\n' },	      { KEY_F(1), '?' },
	};
	wint_t key;
	int kind = get_wch(&key);

	if (kind == ERR)
		return PRESS_NONE;
	if (kind != KEY_CODE_YES)
		return key == '\r' ? '\n' : key == '\b' || key == 0x7f ? PRESS_BACKSPACE : key;
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (meanings[i][0] == key)
			return meanings[i][1];
	return PRESS_OTHER;
}

bool terminal_hung_up(void)
{
	struct pollfd input = { .fd = fileno(keyboard) };

	return poll(&input, 1, 0) > 0;
}

int terminal_width(void)
{
	return COLS;
}

int terminal_height(void)
{
	return LINES;
}

void terminal_erase(void)
{
	erase();
}

int terminal_put(int y, int x, enum style style, const char *text)
{
	char safe[GRID_LINE];

	if (y < 0 || y >= LINES || x < 0 || x >= COLS)
		return x;
	escape_terminal(safe, sizeof(safe) - sizeof("…"), text);
	if (display_width(safe) > COLS - x)
		memcpy(safe + display_prefix(safe, COLS - x - 1), "…", sizeof("…"));
	attrset(attributes[style]);
	mvaddstr(y, x, safe);
	return x + display_width(safe);
}

void terminal_put_row(int y, enum style style, const char *text)
{
	for (int x = terminal_put(y, 0, style, text); x < COLS; x++)
		terminal_put(y, x, style, " ");
}

void terminal_show(void)
{
	refresh();
}
