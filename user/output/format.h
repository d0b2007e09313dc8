/* SPDX-License-Identifier: BSD-2-Clause */
/* Figures and places as people read them. A result's .text lasts to the end of its statement. */
#pragma once

#include <stddef.h>

#include "model/catalog.h"
#include "util/log.h"

struct figure {
	char text[32];
};

/* Not yet escaped: it goes through a grid, print_line() or TERMINAL_TEXT(). */
struct phrase {
	char text[512];
};

struct figure format_count(double count);	       /* 9999, 12.3k, 1.10M */
struct figure format_exact(s64 count);		       /* 1,234,567 */
struct figure format_bytes(double bytes);	       /* 512 B, 61.0 MiB */
struct figure format_growth(double bytes);	       /* +1.40 MiB */
struct figure format_duration(double nanoseconds);     /* 640 ns, 2.0 µs, 1.9 s, 5.0 min */
struct figure format_share(double part, double whole); /* 93%, 1.4%; "" without a whole */

/* "1 reuse", "1,200 reuses" */
struct phrase format_amount(u64 count, const char *noun);

struct phrase phrase_of(const char *format, ...) PRINTF_LIKE(1);
void phrase__add(struct phrase *phrase, const char *format, ...) PRINTF_LIKE(2);

/* The file and its package or directory: "orders/views.py", "copy.py". Points into @path. */
const char *short_path(const char *path);

struct phrase format_line(const struct catalog *catalog, struct frame frame);  /* views.py:38 */
struct phrase format_place(const struct catalog *catalog, struct frame frame); /* and function */
struct phrase format_call(const struct catalog *catalog, struct frame frame);  /* copy.deepcopy */

/* Terminal columns that valid UTF-8 takes, whatever the locale. */
int display_width(const char *text);

/* The bytes of the longest start of @text that fits in @width columns. */
size_t display_prefix(const char *text, int width);

/* The bytes of the first line when @text is wrapped at spaces. */
size_t wrap_length(const char *text, int width);

/* Cuts @text to @width with a mark. A place keeps its line number for as long as it can. */
struct phrase shorten(const char *text, int width);
