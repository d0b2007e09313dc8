// SPDX-License-Identifier: BSD-2-Clause
#include "heap/census.h"

#include <stdlib.h>

#include "model/names.h"
#include "python/preview.h"

#define MANY_INSTANCES 1000
#define SLOTS_SAMPLES 64
#define SPARE_ROUTES 16 /* some routes turn out to have one path, and some to be gone */
#define ROOT_HOLDERS 5

/* A route, and all that it stands for. */
struct candidate {
	u32 route;
	u64 count;
	u64 bytes;
};

struct tally {
	struct census *census;
	struct heap *heap;
	const struct census_request *request;
	struct census_row **row_of_type;
	struct candidate *candidates;
};

static struct type_totals *totals_of(const struct graph *graph, u32 type)
{
	return (struct type_totals *)graph->totals.items + type;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct census_row *)left)->type,
		      ((const struct census_row *)right)->type);
}

static int compare_rows(const void *left, const void *right)
{
	const struct census_row *a = left, *b = right;

	return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
				    : compare_names(a, b);
}

static bool is_chosen(const struct census_request *request, const char *type)
{
	for (int i = 0; i < request->pattern_count; i++)
		if (type_matches(request->patterns[i], type))
			return true;
	return !request->pattern_count;
}

/* Makes one row for each name, in the order of names. */
static void make_rows(struct tally *tally)
{
	const struct graph *graph = &tally->heap->graph;
	struct census *census = tally->census;
	size_t count = 0;

	for (u32 i = 0; i < graph->totals.count; i++)
		if (totals_of(graph, i)->count)
			memcpy(census->rows[count++].type, reader__type_at(graph->reader, i)->name,
			       MAX_TYPE_NAME);
	qsort(census->rows, count, sizeof(*census->rows), compare_names);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && !compare_names(&census->rows[i], &census->rows[i + 1]))
			continue;
		census->type_count++;
		if (is_chosen(tally->request, census->rows[i].type))
			census->rows[census->row_count++] = census->rows[i];
	}
}

static void fill_rows(struct tally *tally)
{
	const struct graph *graph = &tally->heap->graph;
	struct census *census = tally->census;
	struct census_row key;

	for (u32 i = 0; i < graph->totals.count; i++) {
		const struct type_totals *totals = totals_of(graph, i);
		struct census_row *row;

		census->count += totals->count;
		census->bytes += totals->bytes;
		memcpy(key.type, reader__type_at(graph->reader, i)->name, MAX_TYPE_NAME);
		row = bsearch(&key, census->rows, census->row_count, sizeof(key), compare_names);
		tally->row_of_type[i] = row;
		if (!row)
			continue;
		row->count += totals->count;
		row->tracked += totals->tracked;
		row->bytes += totals->bytes;
	}
}

/* Each of a few instances, evenly spread, stands for those up to the next. */
static void sample_saving(struct graph *graph, u32 index, u64 seen, struct census_row *row)
{
	u64 count = totals_of(graph, graph__node(graph, index)->type)->count;
	u64 stride = count / SLOTS_SAMPLES + 1, left;
	struct object object;

	if (count < MANY_INSTANCES || seen % stride != stride / 2 ||
	    !graph__reread(graph, index, &object))
		return;
	left = count - (seen - stride / 2);
	row->slots_saving += object__slots_saving(graph->reader, &object) *
			     (s64)(left <= stride + stride / 2 ? left : stride);
}

static int examine_nodes(struct tally *tally)
{
	struct graph *graph = &tally->heap->graph;
	u64 *seen = calloc(graph->totals.count + 1, sizeof(*seen));

	if (!seen)
		return -ENOMEM;
	for (u32 i = 0; i < graph->nodes.count; i++) {
		const struct node *node = graph__node(graph, i);
		struct census_row *row;

		if (node->flags & (NODE_GONE | NODE_STATIC))
			continue;
		row = tally->row_of_type[node->type];
		if (!row)
			continue;
		row->held_from_c += node__is_held_from_c(node);
		if (graph__type(graph, i)->heap)
			sample_saving(graph, i, seen[node->type]++, row);
	}
	free(seen);
	return 0;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
				    : (a->route > b->route) - (a->route < b->route);
}

static int compare_holdings(const void *left, const void *right)
{
	const struct holding *a = left, *b = right;

	return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
				    : strcmp(a->path, b->path);
}

static int add_holding(struct tally *tally, struct holdings *holdings,
		       const struct candidate *candidate)
{
	struct graph *graph = &tally->heap->graph;
	const struct routes *routes = &tally->heap->routes;
	struct holding *holding = holdings->list, *end = holding + holdings->count;
	char value[MAX_PREVIEW];
	struct path path;
	u32 example;
	int err = path__of_route(routes, routes__at(routes, candidate->route), &path, &example);

	graph->torn += err == -ESTALE;
	if (err)
		return err == -ESTALE ? 0 : err;
	while (holding->path && strcmp(holding->path, path.text) != 0)
		holding++;
	holding->count += candidate->count;
	holding->bytes += candidate->bytes;
	if (holding < end)
		return 0;
	holding->path = strdup(path.text);
	if (!holding->path)
		return -ENOMEM;
	holdings->count++;
	holding->example = graph__node(graph, example)->address;
	if (tally->request->values)
		holding->value =
			strdup(object__preview(graph->reader, holding->example, true, value));
	return 0;
}

static void holdings__cut(struct holdings *holdings, size_t count)
{
	for (; holdings->count > count; holdings->count--) {
		free(holdings->list[holdings->count - 1].path);
		free(holdings->list[holdings->count - 1].value);
	}
}

static int choose_holdings(struct tally *tally, size_t candidates, size_t limit,
			   struct holdings *holdings)
{
	int err = 0;

	qsort(tally->candidates, candidates, sizeof(*tally->candidates), compare_candidates);
	if (candidates > limit + SPARE_ROUTES)
		candidates = limit + SPARE_ROUTES;
	holdings->list = calloc(candidates + 1, sizeof(*holdings->list));
	if (!holdings->list)
		return -ENOMEM;
	for (size_t i = 0; !err && i < candidates && tally->candidates[i].count; i++)
		err = add_holding(tally, holdings, &tally->candidates[i]);
	if (!err)
		qsort(holdings->list, holdings->count, sizeof(*holdings->list), compare_holdings);
	holdings__cut(holdings, limit);
	return err;
}

static int find_holders(struct tally *tally, struct census_row *row)
{
	const struct routes *routes = &tally->heap->routes;
	size_t count = 0;

	for (u32 i = OTHER_ROUTES + 1; i < routes->table.count; i++) {
		const struct route *route = routes__at(routes, i);

		if (route->count &&
		    strcmp(reader__type_at(routes->graph->reader, route->key.type)->name,
			   row->type) == 0)
			tally->candidates[count++] =
				(struct candidate){ i, route->count, route->bytes };
	}
	row->examined = true;
	return choose_holdings(tally, count, tally->request->holders, &row->holders);
}

static int find_roots(struct tally *tally)
{
	const struct routes *routes = &tally->heap->routes;

	memset(tally->candidates, 0, routes->table.count * sizeof(*tally->candidates));
	for (u32 i = OTHER_ROUTES + 1; i < routes->table.count; i++) {
		const struct route *route = routes__at(routes, i);
		struct candidate *top = &tally->candidates[route->top];

		top->route = route->top;
		top->count += route->count;
		top->bytes += route->bytes;
	}
	return choose_holdings(tally, routes->table.count, ROOT_HOLDERS, &tally->census->roots);
}

static int take(struct tally *tally)
{
	struct census *census = tally->census;
	int err;

	make_rows(tally);
	fill_rows(tally);
	err = examine_nodes(tally);
	qsort(census->rows, census->row_count, sizeof(*census->rows), compare_rows);
	for (size_t i = 0; !err && i < census->row_count && i < tally->request->examined; i++)
		err = find_holders(tally, &census->rows[i]);
	if (!err && !tally->request->pattern_count)
		err = find_roots(tally);
	census->torn = tally->heap->graph.torn;
	return err;
}

int census__take(struct census *census, struct heap *heap, const struct census_request *request)
{
	size_t types = heap->graph.totals.count + 1;
	struct tally tally = {
		.census = census,
		.heap = heap,
		.request = request,
		.row_of_type = calloc(types, sizeof(struct census_row *)),
		.candidates = calloc(heap->routes.table.count, sizeof(struct candidate)),
	};
	int err = -ENOMEM;

	*census = (struct census){ .rows = calloc(types, sizeof(*census->rows)) };
	if (census->rows && tally.row_of_type && tally.candidates)
		err = take(&tally);
	free(tally.row_of_type);
	free(tally.candidates);
	return err;
}

void census__clear(struct census *census)
{
	for (size_t i = 0; i < census->row_count; i++) {
		holdings__cut(&census->rows[i].holders, 0);
		free(census->rows[i].holders.list);
	}
	holdings__cut(&census->roots, 0);
	free(census->roots.list);
	free(census->rows);
	*census = (struct census){ 0 };
}
