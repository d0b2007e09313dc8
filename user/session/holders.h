/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds out who holds survivors and stale ints, on a thread of its own and at a bounded rate. */
#pragma once

#include "model/profile.h"

struct session;
struct tracee;
struct look;

/* Of a session. Starts zeroed. */
struct holders {
	struct look *running;
	u64 next_ns; /* before which no look starts */
	u64 last_looks_ns;
	u32 turn;
	struct table path_shapes;
};

/* Of a tracee. Starts zeroed. */
struct holder_state {
	struct table stale_ints;
	struct look *last;
	u64 looked_ns;
	u64 survivor_bytes; /* at the last look */
	bool too_large;
	bool finished;
};

/* Takes in the answers of a finished look, and starts the next if it is due. */
void holders__poll(struct session *session);

/* Asks who holds the stale int, and gives @cell the answer if it is known already. */
void holders__on_collision(struct tracee *tracee, struct id_cell *cell, u64 stale_int);

/* Notes what is still to be asked of a process that is about to go. */
void holders__prepare_last(struct tracee *tracee);
/* Takes that last look, which the caller waits for. Afterwards nothing refers to the tracee. */
void holders__finish(struct tracee *tracee);
