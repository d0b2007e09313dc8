/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks for selected Python processes, and gives each to the session once. */
#pragma once

#include "serve/selector.h"
#include "session/session.h"

struct scout {
	struct session *session;
	const struct selector *selector;
	struct table known; /* every process that is selected or was traced, while it runs */
	u32 round;
	u64 refused;
};

void scout__init(struct scout *scout, struct session *session, const struct selector *selector);
void scout__clear(struct scout *scout);

/* Takes new processes for a limited time, and leaves the rest for the next call. */
void scout__look(struct scout *scout);

/* The session has begun to trace @pid, or with @err has refused to. */
void scout__note(struct scout *scout, pid_t pid, int err);

/* Sets the service and container of a traced process. */
void scout__label(struct scout *scout, struct process_info *process);
