/* SPDX-License-Identifier: BSD-2-Clause */
/* What `report --leaks` shows. */
#pragma once

#include "model/leaks.h"
#include "output/grid.h"
#include "output/jsonl.h"
#include "output/view.h"

int text_leaks(FILE *out, const struct view *view, const struct leaks *leaks);
void json_leaks_fields(struct jsonl *json, const struct view *view, const struct leaks *leaks);

const char *trend_title(enum trend trend);
/* The answer in one sentence. */
struct phrase leaks_verdict(const struct view *view, const struct leaks *leaks);
#define ROOTS_TITLE "What holds the survivors"
/* Fills an empty grid with the first @limit roots that grow or may grow. */
void grid__add_roots(struct grid *grid, const struct view *view, const struct leaks *leaks,
		     size_t limit);
/* Fills an empty grid with the first @limit leaks of one trend. Returns how many there are. */
size_t grid__add_leaks(struct grid *grid, const struct view *view, const struct leaks *leaks,
		       enum trend trend, size_t limit);
