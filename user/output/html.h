/* SPDX-License-Identifier: BSD-2-Clause */
/* One self-contained page. Its own files are in page/, and its data is one JSON record. */
#pragma once

#include <stdio.h>

#include "model/leaks.h"
#include "output/jsonl.h"
#include "output/view.h"

struct page {
	const struct view *view;
	const struct timeline *timeline;
	const struct leaks *leaks;
	const char *note; /* about the recording as a whole, or "" */
};

int html_report(FILE *out, const struct page *page);

/* The page's tables, with their cells as the text report would show them. */
int html_sections(struct jsonl *json, const struct page *page);
