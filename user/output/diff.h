/* SPDX-License-Identifier: BSD-2-Clause */
/* What `report --base` shows. */
#pragma once

#include "model/diff.h"
#include "output/jsonl.h"
#include "output/view.h"

struct comparison {
	const struct view *base;
	const struct view *view; /* its catalog has the names of the diff */
	const struct diff *diff;
	double threshold; /* in percent; negative for none */
};

int text_comparison(FILE *out, const struct comparison *comparison);
void json_comparison_fields(struct jsonl *json, const struct comparison *comparison);
