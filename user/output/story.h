/* SPDX-License-Identifier: BSD-2-Clause */
/* A finding in words, for text and the screen. */
#pragma once

#include "output/view.h"

struct story {
	const char *verdict; /* "COLLISION" or "REUSE" */
	struct phrase headline;
	struct phrase lines[6];
	int line_count;
};

void story__tell(struct story *story, const struct view *view, const struct finding *finding);

/* The source of a line without its indentation, or "". */
struct phrase source_text(const struct view *view, u32 pid, struct frame frame);

/* A line of a library says little without the line of the app that led there, so this adds it. */
struct phrase format_where(const struct catalog *catalog, u32 stack);
