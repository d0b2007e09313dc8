/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/columns.h"

#include <string.h>

static const struct grid_column specs[] = {
	[COLUMN_BORN] = { .title = "BORN" },
	[COLUMN_DIED] = { "DIED", .optional = 7 },
	[COLUMN_BYTES] = { "BYTES", .optional = 1 },
	[COLUMN_BORN_RATE] = { .title = "BORN/s" },
	[COLUMN_DIED_RATE] = { "DIED/s", .optional = 7 },
	[COLUMN_BYTES_RATE] = { "BYTES/s", .optional = 1 },
	[COLUMN_ALIVE] = { "ALIVE", .optional = 2 },
	[COLUMN_ALIVE_BYTES] = { .title = "KEPT" },
	[COLUMN_GROWTH] = { .title = "GROWTH/min" },
	[COLUMN_LIFE] = { "LIFE", .optional = 4 },
	[COLUMN_TEMPORARY] = { "TEMP", .optional = 5 },
	[COLUMN_HITS] = { "HITS", .optional = 9 },
	[COLUMN_MISSES] = { .title = "MISSES" },
	[COLUMN_HIT_RATE] = { "FREELIST", .optional = 3 },
	[COLUMN_GC] = { "BY GC", .optional = 8 },
	[COLUMN_PID] = { .title = "PID" },
	[COLUMN_TYPE] = { "TYPE", .left = true, .enough = 10 },
	[COLUMN_PLACE] = { "LINE", .left = true, .enough = 16 },
	[COLUMN_VIA] = { "VIA", .left = true, .optional = 6 },
	[COLUMN_HOLDER] = { "HELD BY", .left = true, .enough = 26 },
	[COLUMN_EXAMPLE] = { "EXAMPLE", .optional = 9 },
};

static const u32 hidden_by[ARRAY_SIZE(specs)] = {
	[COLUMN_BYTES] = UNKNOWN_BYTES,	      [COLUMN_BYTES_RATE] = UNKNOWN_BYTES,
	[COLUMN_ALIVE_BYTES] = UNKNOWN_BYTES, [COLUMN_GROWTH] = UNKNOWN_BYTES,
	[COLUMN_HITS] = UNKNOWN_FREELIST,     [COLUMN_MISSES] = UNKNOWN_FREELIST,
	[COLUMN_HIT_RATE] = UNKNOWN_FREELIST, [COLUMN_GC] = UNKNOWN_GC,
};

static struct figure memory_figure(const struct view *view, enum column column,
				   const struct row *row)
{
	switch (column) {
	case COLUMN_BYTES:
		return format_bytes((double)row->counts.bytes);
	case COLUMN_BYTES_RATE:
		return format_bytes(view__per_second(view, (double)row->counts.bytes));
	case COLUMN_ALIVE_BYTES:
		return format_bytes((double)row->alive_bytes);
	case COLUMN_GROWTH:
		return format_growth(
			60 * view__per_second(view, (double)counts__alive_bytes(&row->counts)));
	default:
		return (struct figure){ "" };
	}
}

static struct figure count_if(bool applies, u64 count)
{
	return applies ? format_count((double)count) : (struct figure){ "" };
}

static struct figure object_figure(const struct view *view, enum column column,
				   const struct row *row)
{
	const struct counts *counts = &row->counts;

	switch (column) {
	case COLUMN_BORN:
		return format_count((double)counts->born);
	case COLUMN_DIED:
		return format_count((double)counts->died);
	case COLUMN_BORN_RATE:
		return format_count(view__per_second(view, (double)counts->born));
	case COLUMN_DIED_RATE:
		return format_count(view__per_second(view, (double)counts->died));
	case COLUMN_ALIVE:
		return format_count((double)row->alive);
	case COLUMN_LIFE:
		if (!counts__median_lifetime_ns(counts))
			return (struct figure){ "" };
		return format_duration(counts__median_lifetime_ns(counts));
	case COLUMN_TEMPORARY:
		/* A temporary's birth may lie just before the span. */
		if (counts->temporary > counts->born)
			return format_share(1, 1);
		return format_share((double)counts->temporary, (double)counts->born);
	case COLUMN_HITS:
		return count_if(counts->freelist_births, counts->freelist_hits);
	case COLUMN_MISSES:
		return count_if(counts->freelist_births,
				counts->freelist_births - counts->freelist_hits);
	case COLUMN_HIT_RATE:
		return format_share((double)counts->freelist_hits, (double)counts->freelist_births);
	case COLUMN_GC:
		return count_if(counts->freed_by_gc, counts->freed_by_gc);
	default:
		return memory_figure(view, column, row);
	}
}

struct phrase column_text(const struct view *view, enum column column, const struct row *row)
{
	const char *type = catalog__name(view->catalog, row->key.type);
	struct phrase none = { "" };

	if (view->span->unknown & hidden_by[column])
		return none;
	switch (column) {
	case COLUMN_PID:
		return row->key.pid ? phrase_of("%u", row->key.pid) : none;
	case COLUMN_TYPE:
		return phrase_of("%s", type);
	case COLUMN_PLACE:
		if (view->by == BY_TYPE || view->by == BY_PID)
			return none;
		return format_place(view->catalog, row_place(row->key));
	case COLUMN_VIA:
		return row->via
			       ? format_call(view->catalog, catalog__frame(view->catalog, row->via))
			       : none;
	case COLUMN_HOLDER:
		return phrase_of("%s", catalog__name(view->catalog, row->holder));
	case COLUMN_EXAMPLE:
		return row->example ? phrase_of("%#llx", row->example) : none;
	default:
		if (!strcmp(type, BUFFER_TYPE))
			return phrase_of("%s", memory_figure(view, column, row).text);
		return phrase_of("%s", object_figure(view, column, row).text);
	}
}

static void add_row(struct grid *grid, const struct view *view, const enum column *columns,
		    const struct row *row)
{
	bool unmarked = view__is_rough(view, &row->counts);

	for (; *columns; columns++) {
		struct phrase cell = column_text(view, *columns, row);

		if (unmarked && *cell.text && *columns < COLUMN_PID) {
			cell = phrase_of("~%s", cell.text);
			unmarked = false;
		}
		grid__add(grid, cell.text);
	}
}

void grid__add_rows(struct grid *grid, const struct view *view, const enum column *columns,
		    const struct rows *rows, size_t limit)
{
	for (const enum column *column = columns; *column; column++) {
		struct grid_column spec = specs[*column];

		if (column == columns)
			spec.optional = 0;
		else if (*column == COLUMN_BORN_RATE)
			spec.optional = 7;
		if (*column == COLUMN_PLACE && view->by == BY_FUNCTION)
			spec.title = "FUNCTION";
		grid__add_column(grid, spec);
	}
	for (size_t i = 0; i < rows->count && i < limit; i++)
		add_row(grid, view, columns, &rows->list[i]);
}

void grid__add_collections(struct grid *grid, const struct view *view)
{
	static const struct grid_column columns[] = {
		{ .title = "GENERATION" }, { .title = "COLLECTIONS" }, { .title = "PAUSED" },
		{ .title = "OF TIME" },	   { .title = "MEAN" },	       { .title = "LONGEST" },
	};
	struct process_info usage = profile__usage(view->span);
	double wall_ns = view->span->seconds * 1e9 * view->span->processes.count;

	grid__add_columns(grid, columns, ARRAY_SIZE(columns));
	for (int generation = 0; generation < GENERATIONS; generation++) {
		const struct collections *runs = &usage.collections[generation];
		double pause = (double)runs->pause_ns;

		if (!runs->count)
			continue;
		grid__add(grid, format_count(generation).text);
		grid__add(grid, format_exact((s64)runs->count).text);
		grid__add(grid, format_duration(pause).text);
		grid__add(grid, format_share(pause, wall_ns).text);
		grid__add(grid, format_duration(pause / (double)runs->count).text);
		grid__add(grid, format_duration((double)runs->longest_ns).text);
	}
}

const char *shared_label(u32 flags)
{
	if (flags & FLAG_SMALL_INT)
		return "small int";
	if (flags & FLAG_INTERNED)
		return "interned string";
	return flags & FLAG_IMMORTAL ? "immortal" : NULL;
}

static struct phrase site_remark(const struct id_site *site)
{
	struct phrase remark = { "" };

	for (u32 flag = FLAG_INTERNED; flag >= FLAG_IMMORTAL; flag >>= 1)
		if (site->shared_as & flag)
			phrase__add(&remark, "%s%s", *remark.text ? ", " : "", shared_label(flag));
	return remark;
}

void grid__add_id_sites(struct grid *grid, const struct view *view, const struct id_site *sites,
			size_t count)
{
	static const struct grid_column columns[] = {
		{ .title = "CALLS" },
		{ .title = "COLLISIONS" },
		{ .title = "REUSES" },
		{ "SHARED", .optional = 1 },
		{ .title = "IGNORED" },
		{ "LINE", .left = true },
		{ "SHARED AS", .left = true, .optional = 2 },
	};

	grid__add_columns(grid, columns, ARRAY_SIZE(columns));
	for (const struct id_site *site = sites; site < sites + count; site++) {
		grid__add(grid, format_exact((s64)site->counts.calls).text);
		grid__add(grid, format_exact((s64)site->counts.collisions).text);
		grid__add(grid, format_exact((s64)site->counts.reuses).text);
		grid__add(grid, format_exact((s64)site->counts.shared).text);
		grid__add(grid, count_if(site->counts.ignored, site->counts.ignored).text);
		grid__add(grid, format_place(view->catalog, site->frame).text);
		grid__add(grid, site_remark(site).text);
	}
}
