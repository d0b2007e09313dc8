/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "util/escape.h"

static bool verbose;
static __thread void (*redirect_sink)(void *ctx, const char *message);
static __thread void *redirect_ctx;

static void emit(const char *format, va_list args)
{
	char message[1024];

	vsnprintf(message, sizeof(message), format, args);
	if (redirect_sink)
		redirect_sink(redirect_ctx, TERMINAL_TEXT(message));
	else
		fprintf(stderr, "objsnoop: %s\n", TERMINAL_TEXT(message));
}

void log_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(format, args);
	va_end(args);
}

int log_fail(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(format, args);
	va_end(args);
	return err;
}

void log_debug(const char *format, ...)
{
	va_list args;

	if (!verbose)
		return;
	va_start(args, format);
	emit(format, args);
	va_end(args);
}

void log_set_verbose(void)
{
	verbose = true;
}

void log_redirect(void (*sink)(void *ctx, const char *message), void *ctx)
{
	redirect_sink = sink;
	redirect_ctx = ctx;
}
