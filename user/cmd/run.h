/* SPDX-License-Identifier: BSD-2-Clause */
/* What the commands share. */
#pragma once

#include <stdio.h>

#include "cmd/options.h"
#include "output/view.h"
#include "session/session.h"

/* The settings that the options give. @mode applies unless they say --exact. */
struct session_config run_config(const struct options *options, enum mode mode);

/* How the options ask to see @session's total. @session may be NULL, for the settings alone. */
struct view run_view(const struct options *options, struct session *session);

/* Standard output, or the file of -o, which then belongs to the invoking user. NULL on failure. */
FILE *run_open_output(const struct options *options);
/* The same for a session that is yet to run, as cmd/outlet.h describes. */
FILE *run_open_outlet(const struct options *options, struct session *const *session);
/* Flushes, and stops the session once nothing can be written. run_close_output() says why. */
void run_flush(FILE *out, struct session *session);
/* Reports a failed write, other than to a closed pipe. */
int run_close_output(FILE *out, const struct options *options);

/* The exit status after a session that ended with @err. Waits for a launched command. */
int run_status(struct session *session, int err);
