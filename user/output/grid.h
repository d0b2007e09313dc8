/* SPDX-License-Identifier: BSD-2-Clause */
/* A table of text in aligned columns, for a stream or the screen. It escapes every cell. */
#pragma once

#include <stdio.h>

#include "output/format.h"

#define GRID_COLUMNS 16
#define GRID_LINE 8192

struct grid_column {
	const char *title;
	bool left;   /* text, which may be cut to fit; otherwise a figure */
	u8 optional; /* where room is short the highest goes first, and 0 never */
	u8 enough;   /* the width that text is cut to before any column goes; 0 for the default */
};

/* Starts zeroed. Add the columns, then the cells row by row. */
struct grid {
	struct grid_column columns[GRID_COLUMNS];
	int widths[GRID_COLUMNS]; /* 0 hides a column, as when all its cells are empty */
	int column_count;
	char **cells;
	size_t cell_count;
	size_t capacity;
	int err;
};

void grid__add_column(struct grid *grid, struct grid_column column);
void grid__add_columns(struct grid *grid, const struct grid_column *columns, size_t count);
void grid__add(struct grid *grid, const char *text);
void grid__clear(struct grid *grid);

size_t grid__row_count(const struct grid *grid);

/* Drops and narrows columns until a line takes at most @width terminal columns. */
void grid__fit(struct grid *grid, int width);

/* Both return @out. */
char *grid__titles(const struct grid *grid, char out[GRID_LINE]);
char *grid__line(const struct grid *grid, size_t row, char out[GRID_LINE]);

/* INT_MAX unless it is a terminal. */
int stream_width(FILE *out);

/* Prints it, fitted if @out is a terminal, and clears it. */
int grid__print(struct grid *grid, FILE *out);

/* Prints one line with everything in it that could steer a terminal escaped. */
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2);
