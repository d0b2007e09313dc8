/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports as JSON Lines. docs/json.md lists every field. */
#pragma once

#include "output/jsonl.h"
#include "output/view.h"

/* These add fields to the record that is open, so a caller can add its own. */

/* What every interval and summary has: exact, lost, seconds, pids, cost, notes on @topics. */
void json_common_fields(struct jsonl *json, const struct view *view, int topics);
/* Those, and all of top's. */
int json_profile_fields(struct jsonl *json, const struct view *view);
int json_rows(struct jsonl *json, const char *key, const struct view *view, enum grouping by);
/* Those, and all of ids'. */
int json_ids_fields(struct jsonl *json, const struct view *view);

/* Only the findings. */
int json_findings(struct jsonl *json, const struct view *view);

void json_id_totals(struct jsonl *json, const struct view *view, const struct id_counts *counts);

/* A whole record of one reuse or collision. */
int json_finding(struct jsonl *json, const struct view *view, const struct id_cell *cell,
		 double time);
/* A whole record that repeats a collision's story, now that the holder of its int is known. */
int json_holder(struct jsonl *json, const struct view *view, const struct id_cell *cell);
