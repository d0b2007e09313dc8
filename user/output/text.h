/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports as plain text. */
#pragma once

#include <stdio.h>

#include "output/view.h"

int text_interval(FILE *out, const struct view *view);
int text_summary(FILE *out, const struct view *view);

/* The first line of every report: who, how, for how long, at what cost, and what was lost. */
void text_heading(FILE *out, const struct view *view);
void text_caveats(FILE *out, const struct view *view, int topics);

/* A line or sentence that starts with @label, in line with the others. Nothing if @text is "". */
void text_labelled(FILE *out, const char *label, const char *text);
