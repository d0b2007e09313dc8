/* SPDX-License-Identifier: BSD-2-Clause */
/* A watch, as text and as JSON Lines. The view has the session's totals and the source lines. */
#pragma once

#include "model/watch_outcome.h"
#include "output/jsonl.h"
#include "output/view.h"

void text_watch_begin(FILE *out, const struct view *view, const struct watch_outcome *outcome);
void text_watch_change(FILE *out, const struct view *view, u32 pid,
		       const struct refcount_change *change);
/* @lines are what balance__settle() gave. */
int text_watch_summary(FILE *out, const struct view *view, const struct watch_outcome *outcome,
		       const struct balance_line *lines);

int json_watch_begin(struct jsonl *json, const struct watch_outcome *outcome);
int json_watch_change(struct jsonl *json, const struct refcount_change *change);
int json_watch_summary(struct jsonl *json, const struct view *view,
		       const struct watch_outcome *outcome, const struct balance_line *lines);
