/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps text from a target harmless. */
#pragma once

#include <stddef.h>

#include "types.h"

/* Each function cuts its result at a whole character to fit @size, and returns @out. */

/* Makes valid UTF-8: a byte that is not part of a character becomes the text \xNN. */
char *escape_invalid(char *out, size_t size, const char *text);

/* The same, and control and direction characters become \xNN or \uNNNN. */
char *escape_terminal(char *out, size_t size, const char *text);

/* Makes UTF-8 from @count code points of @char_size bytes each, as a Python str stores them. */
char *utf8_from_code_points(char *out, size_t size, const void *data, size_t count, int char_size);

/* Valid until the end of the enclosing block. */
#define TERMINAL_TEXT(text) escape_terminal((char[2048]){ 0 }, 2048, (text))
