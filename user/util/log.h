/* SPDX-License-Identifier: BSD-2-Clause */
/* Messages for the user: one line each, on standard error, with control characters escaped. */
#pragma once

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

void log_note(const char *format, ...) PRINTF_LIKE(1);

/*
 * Says what went wrong and how to fix it, and returns @err. Only the function that knows the cause
 * calls it; its callers pass the negative errno on in silence.
 */
int log_fail(int err, const char *format, ...) PRINTF_LIKE(2);

void log_debug(const char *format, ...) PRINTF_LIKE(1);
void log_set_verbose(void);

/* Sends this thread's messages to @sink instead; NULL restores standard error. */
void log_redirect(void (*sink)(void *ctx, const char *message), void *ctx);
