/* SPDX-License-Identifier: BSD-2-Clause */
/* The text of `objsnoop ids`. */
#pragma once

#include <stdio.h>

#include "output/view.h"

void text_finding(FILE *out, const struct view *view, const struct finding *finding);
/* One line for a finding whose story has been told and that has happened again since. */
void text_finding_repeats(FILE *out, const struct view *view, const struct finding *finding);
/* One line for a collision whose stale int has since been found in the heap. */
void text_finding_holder(FILE *out, const struct view *view, const struct finding *finding);
void text_ids_status(FILE *out, const struct view *view, const struct id_counts *counts);

/* Without @stories, only the totals. */
int text_ids_summary(FILE *out, const struct view *view, const struct findings *findings,
		     bool stories);
