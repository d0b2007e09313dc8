// SPDX-License-Identifier: BSD-2-Clause
#include "model/diff.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SMALLEST_IMPACT 0.01
#define STANDARD_ERRORS 3

struct name_match {
	u32 base;
	u32 name;
};

/* A file of the new profile. */
struct new_file {
	u32 name;
	bool in_base;
};

struct differ {
	const struct catalog *base_catalog;
	struct catalog *catalog;
	struct table changes;
	struct table files;   /* of struct new_file */
	struct table matches; /* of struct name_match, for files */
};

/* How many whole parts two paths share at their ends. */
static int shared_parts(const char *a, const char *b)
{
	const char *left = a + strlen(a), *right = b + strlen(b);
	int parts = 0;

	while (left > a && right > b && left[-1] == right[-1]) {
		parts += *--left == '/';
		right--;
	}
	return parts + ((left == a || left[-1] == '/') && (right == b || right[-1] == '/') &&
			*left && *left != '/');
}

/* Deploys and CI runs move the tree, so a path that is gone matches by its longest end. */
static u32 match_file(struct differ *differ, u32 file)
{
	const char *path = catalog__name(differ->catalog, file);
	const struct new_file *candidate;
	u32 best = file;
	int most = 0;

	if (table__find(&differ->files, &file))
		return file;
	table__for_each(&differ->files, candidate) {
		int parts = shared_parts(path, catalog__name(differ->catalog, candidate->name));

		if (candidate->in_base || parts < most)
			continue;
		best = parts > most ? candidate->name : file;
		most = parts;
	}
	return best;
}

static u32 new_name(struct differ *differ, u32 base_name)
{
	return catalog__add_name(differ->catalog, catalog__name(differ->base_catalog, base_name));
}

static int translate(struct differ *differ, struct row_key *key)
{
	struct name_match *match = table__get(&differ->matches, &key->file);

	if (!match)
		return -ENOMEM;
	if (!match->name)
		match->name = match_file(differ, new_name(differ, key->file));
	key->file = match->name;
	key->function = new_name(differ, key->function);
	key->type = new_name(differ, key->type);
	return 0;
}

static void add_counts(struct change *change, enum side side, const struct counts *counts)
{
	change->amounts[side][MEASURE_BORN] += counts->born;
	change->amounts[side][MEASURE_BYTES] += counts->bytes;
	change->samples[side] += counts->samples;
	change->variances[side][MEASURE_BORN] += counts->born_variance;
	change->variances[side][MEASURE_BYTES] += counts->bytes_variance;
}

static int add_row(struct differ *differ, struct diff *diff, enum side side, const struct row *row)
{
	u64 weight = row->counts.born + row->counts.bytes;
	struct row_key key = row->key;
	struct change *change;

	key.line = 0;
	if (side == SIDE_BASE && translate(differ, &key))
		return -ENOMEM;
	change = table__get(&differ->changes, &key);
	if (!change)
		return -ENOMEM;
	add_counts(change, side, &row->counts);
	add_counts(&diff->total, side, &row->counts);
	if (weight > change->busiest &&
	    (side == SIDE_NEW || !(change->amounts[SIDE_NEW][MEASURE_BORN] +
				   change->amounts[SIDE_NEW][MEASURE_BYTES]))) {
		change->busiest = weight;
		change->line = row->key.line;
	}
	return 0;
}

static int add_new_rows(struct differ *differ, struct diff *diff, const struct profile *profile,
			enum grouping by)
{
	struct rows rows;
	int err = rows__build(&rows, differ->catalog, profile, profile, by);

	for (size_t i = 0; i < rows.count && !err; i++)
		err = table__get(&differ->files, &rows.list[i].key.file)
			      ? add_row(differ, diff, SIDE_NEW, &rows.list[i])
			      : -ENOMEM;
	rows__free(&rows);
	return err;
}

static int add_base_rows(struct differ *differ, struct diff *diff, const struct profile *base,
			 enum grouping by)
{
	struct rows rows;
	int err = rows__build(&rows, differ->base_catalog, base, base, by);

	for (size_t i = 0; i < rows.count; i++) {
		u32 name = new_name(differ, rows.list[i].key.file);
		struct new_file *file = table__find(&differ->files, &name);

		if (file)
			file->in_base = true;
	}
	for (size_t i = 0; i < rows.count && !err; i++)
		err = add_row(differ, diff, SIDE_BASE, &rows.list[i]);
	rows__free(&rows);
	return err;
}

/* Of a difference in rates. A side with no samples is as uncertain as the other side. */
static double standard_error(const struct change *change, enum measure measure)
{
	double variance = 0;

	for (int side = 0; side < SIDES; side++) {
		int known = change->samples[side] ? side : !side;

		variance += pow(change->rates[known][measure], 2) *
			    change->variances[known][measure] /
			    fmax(1, pow((double)change->amounts[known][measure], 2));
	}
	return sqrt(variance);
}

static void set_rates(struct change *change, const struct diff *diff)
{
	for (int side = 0; side < SIDES; side++)
		for (int measure = 0; measure < MEASURES; measure++)
			change->rates[side][measure] =
				(double)change->amounts[side][measure] / diff->cpu_seconds[side];
}

/* If one measure is worse and the other better, it is worse. */
static void judge(struct change *change, const struct diff *diff, int measures, bool sampled)
{
	set_rates(change, diff);
	change->direction = DIRECTION_SAME;
	for (int measure = 0; measure < measures; measure++) {
		double before = change->rates[SIDE_BASE][measure];
		double difference = change->rates[SIDE_NEW][measure] - before;
		double whole = fmax(diff->total.rates[SIDE_BASE][measure],
				    diff->total.rates[SIDE_NEW][measure]);
		enum direction direction = difference > 0 ? DIRECTION_WORSE : DIRECTION_BETTER;
		double growth = before > 0 ? difference / before : INFINITY;

		if (fabs(difference) <= SMALLEST_IMPACT * whole || direction > change->direction ||
		    (sampled &&
		     fabs(difference) < STANDARD_ERRORS * standard_error(change, measure)))
			continue;
		if (direction < change->direction)
			change->growth = change->impact = 0;
		change->direction = direction;
		change->impact = fmax(change->impact, fabs(difference) / whole);
		if (fabs(growth) > fabs(change->growth))
			change->growth = growth;
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return (int)a->direction - (int)b->direction
		       ?: (a->impact < b->impact) - (a->impact > b->impact);
}

int diff__build(struct diff *diff, const struct catalog *base_catalog, const struct profile *base,
		struct catalog *catalog, const struct profile *profile, enum grouping by)
{
	struct differ differ = {
		.base_catalog = base_catalog,
		.catalog = catalog,
		.changes = TABLE_OF(struct change, key),
		.files = TABLE_OF(struct new_file, name),
		.matches = TABLE_OF(struct name_match, base),
	};
	int measures = (base->unknown | profile->unknown) & UNKNOWN_BYTES ? 1 : MEASURES;
	bool sampled = profile->mode == MODE_SAMPLED;
	struct change *change;
	int err;

	*diff = (struct diff){ .cpu_seconds = { (double)profile__usage(base).cpu_ns / 1e9,
						(double)profile__usage(profile).cpu_ns / 1e9 } };
	by = by == BY_FUNCTION ? BY_LINE : by;
	err = add_new_rows(&differ, diff, profile, by) ?: add_base_rows(&differ, diff, base, by);
	judge(&diff->total, diff, measures, sampled);
	table__for_each(&differ.changes, change)
		judge(change, diff, measures, sampled);
	diff->list = differ.changes.items;
	diff->count = differ.changes.count;
	if (diff->count)
		qsort(diff->list, diff->count, sizeof(*diff->list), compare_changes);
	differ.changes.items = NULL;
	table__clear(&differ.changes);
	table__clear(&differ.files);
	table__clear(&differ.matches);
	return err;
}

void diff__free(struct diff *diff)
{
	free(diff->list);
	*diff = (struct diff){ 0 };
}

bool change__exceeds(const struct change *change, double threshold)
{
	return threshold >= 0 && change->direction == DIRECTION_WORSE &&
	       change->growth * 100 > threshold;
}

size_t diff__regressions(const struct diff *diff, double threshold)
{
	size_t count = change__exceeds(&diff->total, threshold);

	for (size_t i = 0; i < diff->count; i++)
		count += change__exceeds(&diff->list[i], threshold);
	return count;
}
