/* SPDX-License-Identifier: BSD-2-Clause */
/* A profile and how to show it, and what every format says about it besides its rows. */
#pragma once

#include "model/findings.h"
#include "model/rows.h"
#include "output/format.h"

#define ROUGH_SAMPLES 100 /* fewer leave a standard error of over 10% */

struct view {
	const struct catalog *catalog;
	const struct profile *span;
	const struct profile *total; /* from the attach to the end of @span, or @span itself */
	enum grouping by;
	enum sort_key sort;
	int rows;		    /* 0 for the format's default */
	struct finding_rules rules; /* may be zero */
	bool reuses;		    /* tell their stories too */
	char target[64];	    /* "-p 412", for the commands to run next; "" for none */
};

static inline struct frame row_place(struct row_key key)
{
	return (struct frame){ .file = key.file, .function = key.function, .line = key.line };
}

/* The rows in the view's order, without those that have nothing to show. */
int view__rows(const struct view *view, enum grouping by, struct rows *rows);

/* Everything as one row. */
struct row view__sum(const struct view *view);

/* One cell of the total as a row, with the counts that it has in the span. */
struct row view__cell(const struct view *view, const struct cell *cell);

/* Whether an estimate is less sure than one from ROUGH_SAMPLES samples of equal weight. */
bool view__is_rough(const struct view *view, const struct counts *counts);

double view__per_second(const struct view *view, double amount);

const char *mode_name(enum mode mode);

/* How many times slower the target ran, by our estimate. 0 if that cannot be told. */
double view__slowdown(const struct view *view);

struct phrase view__subject(const struct view *view);	  /* who is traced, and how */
struct phrase view__cost(const struct view *view);	  /* "cost 1.4%", or "" */
struct phrase view__cost_detail(const struct view *view); /* a sentence, or "" */
struct phrase view__id_totals(const struct view *view, const struct id_counts *counts);

/* Why there may be nothing to show right now, or NULL. */
const char *view__waiting(const struct view *view);

#define MOST_UNKNOWNS 16

struct caveats {
	struct phrase list[LOSS_COUNT + MOST_UNKNOWNS];
	int count;
};

enum topic {
	TOPIC_OBJECTS = 1 << 0,
	TOPIC_IDS = 1 << 1,
	TOPIC_SCAN = 1 << 2, /* for stored ids, which `ids` makes and `top` does not */
};

/* A sentence for every loss, and for each unknown that bears on @topics. Losses come first. */
void view__caveats(const struct view *view, int topics, struct caveats *caveats);
