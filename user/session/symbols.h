/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns one process's code and type ids into the catalog's stacks and names. */
#pragma once

#include "event.h"
#include "model/catalog.h"
#include "session/app_code.h"
#include "util/table.h"

#define WHOLE_STACK MAX_FRAMES

struct symbols {
	struct catalog *catalog;
	const struct app_code *app_code;
	int minor;
	struct table names;	/* of code objects and types, by id */
	struct table addresses; /* so that an address's next name frees its last */
	struct table files;	/* whether each is app code */
	struct table stacks;	/* by a hash of the raw frames */
	u32 type_names;
	u64 unknown_frames;
};

void symbols__init(struct symbols *symbols, struct catalog *catalog,
		   const struct app_code *app_code, int minor);
void symbols__clear(struct symbols *symbols);

int symbols__add_type(struct symbols *symbols, const struct type_event *event);

/* Returns 1 when the chunk completes a code object of the app. */
int symbols__add_code(struct symbols *symbols, const struct code_event *chunk);

/* A name, and in @address, if not NULL, where the type is. */
u32 symbols__type(struct symbols *symbols, u32 id, u64 *address);

/* The event's frames up to the nearest one of app code, and @app_callers more. */
u32 symbols__stack(struct symbols *symbols, const struct event *event, u32 app_callers);
