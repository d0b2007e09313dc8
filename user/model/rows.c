/* SPDX-License-Identifier: BSD-2-Clause */
#include "model/rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct via_key {
	u32 row;
	u32 file;
	u32 function;
};

/* How much of a row went through one library function. */
struct via_share {
	struct via_key key;
	u32 frame;
	u64 weight;
};

struct builder {
	const struct catalog *catalog;
	enum grouping by;
	struct table rows;
	struct table vias;
};

struct order {
	const struct catalog *catalog;
	enum sort_key key;
};

struct row_key row_key_of(const struct catalog *catalog, const struct cell_key *cell,
			  enum grouping by)
{
	struct frame frame;

	if (by == BY_TYPE)
		return (struct row_key){ .type = cell->type };
	if (by == BY_PID)
		return (struct row_key){ .pid = cell->pid };
	frame = catalog__frame(catalog, by == BY_APP
						? catalog__app_frame(catalog, cell->stack, NULL)
						: catalog__stack(catalog, cell->stack).frame);
	return (struct row_key){
		.file = frame.file,
		.function = frame.function,
		.line = by == BY_FUNCTION ? frame.first_line : frame.line,
		.type = cell->type,
	};
}

static struct row *row_for(struct builder *builder, const struct cell_key *cell)
{
	struct row_key key = row_key_of(builder->catalog, cell, builder->by);

	return table__get(&builder->rows, &key);
}

static int add_via(struct builder *builder, const struct row *row, const struct cell *cell)
{
	struct via_key key = { .row = table__index(&builder->rows, row) };
	struct via_share *share;
	u32 via;

	catalog__app_frame(builder->catalog, cell->key.stack, &via);
	key.file = catalog__frame(builder->catalog, via).file;
	key.function = catalog__frame(builder->catalog, via).function;
	share = table__get(&builder->vias, &key);
	if (!share)
		return -ENOMEM;
	share->frame = via;
	share->weight += cell->counts.born ? cell->counts.born : cell->counts.bytes;
	return 0;
}

static int add_span(struct builder *builder, const struct profile *span)
{
	const struct cell *cell;

	table__for_each(&span->cells, cell) {
		struct row *row = row_for(builder, &cell->key);

		if (!row)
			return -ENOMEM;
		counts__add(&row->counts, &cell->counts);
	}
	return 0;
}

/* A line whose objects only stay alive has a row too. */
static int add_total(struct builder *builder, const struct profile *total)
{
	const struct cell *cell;

	table__for_each(&total->cells, cell) {
		struct row_key key = row_key_of(builder->catalog, &cell->key, builder->by);
		bool idle = !counts__alive(&cell->counts) && !counts__alive_bytes(&cell->counts);
		struct row *row = (idle ? table__find(&builder->rows, &key)
					: table__get(&builder->rows, &key));

		if (!row && idle)
			continue;
		if (!row || (builder->by == BY_APP && add_via(builder, row, cell)))
			return -ENOMEM;
		row->alive += counts__alive(&cell->counts);
		row->alive_bytes += counts__alive_bytes(&cell->counts);
	}
	return 0;
}

static void choose_vias(struct builder *builder, u64 *best)
{
	const struct via_share *share;

	table__for_each(&builder->vias, share) {
		if (share->weight <= best[share->key.row])
			continue;
		best[share->key.row] = share->weight;
		((struct row *)table__at(&builder->rows, share->key.row))->via = share->frame;
	}
}

static void choose_holders(struct builder *builder, const struct profile *total, u64 *best)
{
	const struct holder *holder;

	table__for_each(&total->holders, holder) {
		struct row_key key = row_key_of(builder->catalog, &holder->key, builder->by);
		const struct cell *cell = table__find(&total->cells, &holder->key);
		struct row *row = table__find(&builder->rows, &key);
		s64 held;

		if (!cell || !row)
			continue;
		held = counts__alive(&cell->counts) + counts__alive_bytes(&cell->counts);
		if (held <= (s64)best[table__index(&builder->rows, row)])
			continue;
		best[table__index(&builder->rows, row)] = held;
		row->holder = holder->path;
		row->example = holder->example;
	}
}

int rows__build(struct rows *rows, const struct catalog *catalog, const struct profile *span,
		const struct profile *total, enum grouping by)
{
	struct builder builder = { catalog, by, TABLE_OF(struct row, key),
				   TABLE_OF(struct via_share, key) };
	u64 *best = NULL;
	int err = -ENOMEM;

	*rows = (struct rows){ 0 };
	if (add_span(&builder, span) || add_total(&builder, total))
		goto out;
	best = calloc(2 * (size_t)builder.rows.count + 1, sizeof(*best));
	if (!best)
		goto out;
	choose_vias(&builder, best);
	choose_holders(&builder, total, best + builder.rows.count);
	*rows = (struct rows){ builder.rows.items, builder.rows.count };
	builder.rows.items = NULL;
	err = 0;
out:
	free(best);
	table__clear(&builder.rows);
	table__clear(&builder.vias);
	return err;
}

s64 row__value(const struct row *row, enum sort_key key)
{
	switch (key) {
	case SORT_BORN:
		return (s64)row->counts.born;
	case SORT_DIED:
		return (s64)row->counts.died;
	case SORT_BYTES:
		return (s64)row->counts.bytes;
	case SORT_ALIVE:
		return row->alive;
	case SORT_ALIVE_BYTES:
		return row->alive_bytes;
	case SORT_TEMPORARY:
		return (s64)row->counts.temporary;
	case SORT_FREELIST:
		return (s64)row->counts.freelist_hits;
	case SORT_GC:
		return (s64)row->counts.freed_by_gc;
	}
	return 0;
}

static int compare_values(s64 a, s64 b)
{
	return (a > b) - (a < b);
}

static int compare_names(const struct catalog *catalog, u32 a, u32 b)
{
	return a == b ? 0 : strcmp(catalog__name(catalog, a), catalog__name(catalog, b));
}

/* Ties go by name, so that rows hold still on a screen and reports repeat. */
static int compare_rows(const void *left, const void *right, void *ctx)
{
	const struct row *a = left, *b = right;
	const struct order *order = ctx;

	return compare_values(row__value(b, order->key), row__value(a, order->key)) ?:
	       compare_values((s64)b->counts.bytes, (s64)a->counts.bytes) ?:
	       compare_names(order->catalog, a->key.file, b->key.file) ?:
	       compare_values(a->key.line, b->key.line) ?:
	       compare_names(order->catalog, a->key.type, b->key.type) ?:
	       compare_names(order->catalog, a->key.function, b->key.function) ?:
	       compare_values(a->key.pid, b->key.pid);
}

void rows__sort(struct rows *rows, const struct catalog *catalog, enum sort_key key)
{
	if (rows->count)
		qsort_r(rows->list, rows->count, sizeof(*rows->list), compare_rows,
			&(struct order){ catalog, key });
}

void rows__free(struct rows *rows)
{
	free(rows->list);
	*rows = (struct rows){ 0 };
}
