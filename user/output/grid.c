/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/grid.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "util/escape.h"

#define GAP 2
#define CELL_BYTES 480 /* so that a row of the longest cells fits in GRID_LINE */
#define ENOUGH_TEXT_WIDTH 20
#define LEAST_TEXT_WIDTH 6

void grid__add_column(struct grid *grid, struct grid_column column)
{
	if (grid->column_count < GRID_COLUMNS)
		grid->columns[grid->column_count++] = column;
	else
		grid->err = -E2BIG;
}

void grid__add_columns(struct grid *grid, const struct grid_column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		grid__add_column(grid, columns[i]);
}

static int make_room(struct grid *grid)
{
	size_t capacity = MAX(256, 2 * grid->capacity);
	char **cells;

	if (grid->cell_count < grid->capacity)
		return 0;
	cells = reallocarray(grid->cells, capacity, sizeof(*cells));
	if (!cells)
		return -ENOMEM;
	grid->cells = cells;
	grid->capacity = capacity;
	return 0;
}

void grid__add(struct grid *grid, const char *text)
{
	size_t column = grid->cell_count % grid->column_count;
	char safe[CELL_BYTES];
	char *cell;

	if (!grid->err)
		grid->err = make_room(grid);
	if (grid->err)
		return;
	cell = strdup(escape_terminal(safe, sizeof(safe), text));
	if (!cell) {
		grid->err = -ENOMEM;
		return;
	}
	grid->cells[grid->cell_count++] = cell;
	if (*cell) {
		int width = display_width(cell);
		int title = display_width(grid->columns[column].title);

		grid->widths[column] = MAX(grid->widths[column], MAX(width, title));
	}
}

void grid__clear(struct grid *grid)
{
	for (size_t i = 0; i < grid->cell_count; i++)
		free(grid->cells[i]);
	free(grid->cells);
	*grid = (struct grid){ 0 };
}

size_t grid__row_count(const struct grid *grid)
{
	return grid->column_count ? grid->cell_count / grid->column_count : 0;
}

/* A column's width if text may be @slack wider than is enough for it. */
static int column_width(const struct grid *grid, int index, int slack)
{
	const struct grid_column *column = &grid->columns[index];
	int limit = MAX(LEAST_TEXT_WIDTH, (column->enough ?: ENOUGH_TEXT_WIDTH) + slack);

	return column->left ? MIN(grid->widths[index], limit) : grid->widths[index];
}

static int line_width(const struct grid *grid, int slack)
{
	int total = -GAP;

	for (int i = 0; i < grid->column_count; i++)
		if (grid->widths[i])
			total += GAP + column_width(grid, i, slack);
	return total;
}

static bool drop_column(struct grid *grid)
{
	int victim = 0;
	int highest = 0;

	for (int i = 0; i < grid->column_count; i++) {
		if (grid->widths[i] && grid->columns[i].optional > highest) {
			highest = grid->columns[i].optional;
			victim = i;
		}
	}
	if (highest)
		grid->widths[victim] = 0;
	return highest;
}

void grid__fit(struct grid *grid, int width)
{
	int slack = CELL_BYTES;

	while (line_width(grid, 0) > width && drop_column(grid))
		;
	while (line_width(grid, slack) > width && slack > -UCHAR_MAX)
		slack--;
	for (int i = 0; i < grid->column_count; i++)
		grid->widths[i] = column_width(grid, i, slack);
}

/* Appends @text in exactly @width columns, as far as the line has room. */
static size_t put_cell(char *out, size_t used, const char *text, int width, bool left)
{
	struct phrase fitted = shorten(text, width);
	const char *cell = fitted.text;
	int padding = width - display_width(cell);

	if (used + strlen(cell) + padding + GAP >= GRID_LINE)
		return used;
	return used + sprintf(out + used, "%*s%s%*s", left ? 0 : padding, "", cell,
			      GAP + (left ? padding : 0), "");
}

static char *join(const struct grid *grid, char *const *cells, char out[GRID_LINE])
{
	size_t used = 0;

	for (int i = 0; i < grid->column_count; i++)
		if (grid->widths[i])
			used = put_cell(out, used, cells ? cells[i] : grid->columns[i].title,
					grid->widths[i], grid->columns[i].left);
	while (used && out[used - 1] == ' ')
		used--;
	out[used] = '\0';
	return out;
}

char *grid__titles(const struct grid *grid, char out[GRID_LINE])
{
	return join(grid, NULL, out);
}

char *grid__line(const struct grid *grid, size_t row, char out[GRID_LINE])
{
	return join(grid, grid->cells + row * grid->column_count, out);
}

int stream_width(FILE *out)
{
	struct winsize window = { 0 };

	return !ioctl(fileno(out), TIOCGWINSZ, &window) && window.ws_col ? window.ws_col : INT_MAX;
}

int grid__print(struct grid *grid, FILE *out)
{
	size_t rows = grid__row_count(grid);
	char line[GRID_LINE];
	int err = grid->err;

	grid__fit(grid, stream_width(out));
	if (rows)
		fprintf(out, "%s\n", grid__titles(grid, line));
	for (size_t row = 0; row < rows; row++)
		fprintf(out, "%s\n", grid__line(grid, row, line));
	grid__clear(grid);
	return err ? log_fail(err, "out of memory: the table is incomplete") : 0;
}

void print_line(FILE *out, const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(out, "%s\n", TERMINAL_TEXT(line));
}
