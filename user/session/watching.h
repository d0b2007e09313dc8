/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes a session follow one object's refcount, in place of births and deaths. */
#pragma once

#include "model/watch_outcome.h"
#include "session/session.h"

struct watching;

struct watch_config {
	const char *operand; /* an address or module:name; NULL for the next instance of @type */
	const char *type;
	bool budgeted; /* stop at the session's overhead */
	bool values;
	void *ctx;
	int (*began)(void *ctx, const struct watch_outcome *outcome);
	int (*changed)(void *ctx, const struct refcount_change *change);
};

/* Call before session__run(). */
int watching__new(struct session *session, const struct watch_config *config,
		  struct watching **watching);
void watching__free(struct watching *watching);

/* NULL if the object never came. */
const struct watch_outcome *watching__outcome(const struct watching *watching);
/* Says why it did not, and returns an error. */
int watching__explain_absence(const struct watching *watching);
