// SPDX-License-Identifier: BSD-2-Clause
/* A breadth-first search, from lasting roots first and through doubtful edges last. */
#include "heap/routes.h"

#include <stdlib.h>

#include "heap/suspects.h"
#include "python/dict.h"
#include "python/frame.h"

#define MAX_ROUTES (1U << 20)
#define SUSPECT_LABELS (1U << 30) /* above those of namespaces, and below those of names */
#define FOLD_DEPTH 8 /* from here on, a step that repeats an earlier one is folded into it */
#define FOLD_REACH 16
#define AHEAD 8 /* steps by which a prefetch comes before its use */
#define REPORT_EVERY 16384

/* GCC takes a function that only prefetches to have no effect, and drops calls to it. */
#define PREFETCHER inline __attribute__((always_inline))

struct search {
	struct routes *routes;
	struct graph *graph;
	const struct heap_progress *progress;
	u32 *queue;
	u32 head;
	u32 tail;
	bool guesses;
	u32 recent;  /* the route last used */
	u64 suspect; /* of the last root */
	struct root main_module;
};

/* The parent's side of a step. */
struct step {
	u32 parent; /* as in struct node */
	u32 route;
	u32 label;
	bool top; /* it leaves a root */
	bool deeper;
};

static u32 repeated_route(const struct routes *routes, const struct route_key *key)
{
	const struct route *route = routes__at(routes, key->parent);
	int reach = route->depth >= FOLD_DEPTH ? FOLD_REACH : key->label >= LABEL_NAMED;

	for (; reach-- && route->depth > 1; route = routes__at(routes, route->key.parent))
		if (route->key.label == key->label && route->key.type == key->type)
			return table__index(&routes->table, route);
	return OTHER_ROUTES;
}

static struct route *add_route(struct routes *routes, const struct route_key *key, bool top)
{
	const struct route parent = *routes__at(routes, key->parent);
	struct route *route;

	if (routes->table.count >= MAX_ROUTES)
		return routes__at(routes, OTHER_ROUTES);
	route = table__get(&routes->table, key);
	if (!route)
		return NULL;
	route->top = top ? table__index(&routes->table, route) : parent.top;
	route->depth = top ? 1 : parent.depth + (parent.depth < UINT16_MAX);
	return route;
}

static struct route *route_for(struct search *search, struct step *step, u32 type)
{
	struct routes *routes = search->routes;
	struct route_key key = { step->route, step->label, type };
	struct route *route = routes__at(routes, search->recent);
	u32 repeated;

	if (step->route == OTHER_ROUTES && !step->top)
		return routes__at(routes, OTHER_ROUTES);
	if (search->recent != OTHER_ROUTES && memcmp(&route->key, &key, sizeof(key)) == 0)
		return route;
	route = table__find(&routes->table, &key);
	if (route)
		return route;
	repeated = step->top ? OTHER_ROUTES : repeated_route(routes, &key);
	if (repeated == OTHER_ROUTES)
		return add_route(routes, &key, step->top);
	step->deeper = true;
	return routes__at(routes, repeated);
}

static int reach(struct search *search, u32 index, struct step step)
{
	struct node *node = graph__node(search->graph, index);
	struct route *route = route_for(search, &step, node->type);

	if (!route)
		return -ENOMEM;
	if (!(node->flags & NODE_STATIC) || !route->count)
		route->last = index;
	if (!route->count && !route->bytes)
		route->first = index;
	route->count += !(node->flags & NODE_STATIC);
	route->bytes += node__size(node);
	route->deeper |= step.deeper;
	search->recent = table__index(&search->routes->table, route);
	search->routes->of_node[index] = search->recent;
	node->flags |= NODE_REACHED | (step.deeper ? NODE_DEEPER : 0);
	node->parent = step.parent;
	search->queue[search->tail++] = index;
	return 0;
}

static bool is_open(const struct graph *graph, u32 index)
{
	return index != NO_NODE && !(graph__node(graph, index)->flags & (NODE_REACHED | NODE_GONE));
}

static bool is_root_namespace(const struct routes *routes, const struct node *node)
{
	return node->parent >= MAX_NODES && routes__root(routes, node)->kind <= ROOT_CLASS;
}

static PREFETCHER void prefetch_node(const struct search *search, u32 index)
{
	__builtin_prefetch(graph__node(search->graph, index));
	__builtin_prefetch(&search->routes->of_node[index]);
}

/* An object's own dict is no step of a path, so its values are reached as the object's. */
// NOLINTNEXTLINE(misc-no-recursion): one level
static int expand(struct search *search, u32 index, u32 route, bool nested)
{
	struct graph *graph = search->graph;
	const struct node *node = graph__node(graph, index);
	const struct edge *end = graph__edges(graph, index + 1);
	bool is_data =
		graph__type(graph, index)->kind == KIND_DICT && !(node->flags & NODE_NAMESPACE);
	struct step step = {
		.parent = index,
		.route = route,
		.top = is_root_namespace(search->routes, node),
		.deeper = node->flags & NODE_DEEPER,
	};
	int err = 0;

	for (const struct edge *edge = graph__edges(graph, index); !err && edge < end; edge++) {
		if (end - edge > AHEAD)
			prefetch_node(search, edge[AHEAD].target);
		if (edge->label == LABEL_NOTHING ||
		    (edge->label == LABEL_GUESS && !search->guesses) ||
		    !is_open(graph, edge->target))
			continue;
		step.label = is_data && edge->label >= LABEL_NAMED ? LABEL_ITEM : edge->label;
		err = reach(search, edge->target, step);
		if (!err && edge->label == LABEL_OWN_NAMESPACE && !nested)
			err = expand(search, edge->target, route, true);
	}
	return err;
}

/* In a heap that was not built in order, nearly all of the search is waiting for memory. */
static PREFETCHER void prefetch_queue(const struct search *search)
{
	const struct graph *graph = search->graph;
	const u32 *next = search->queue + search->head;
	const struct edge *edge, *end;

	if (search->tail - search->head <= 3 * AHEAD)
		return;
	__builtin_prefetch(graph__node(graph, next[3L * AHEAD]));
	__builtin_prefetch(&graph__node(graph, next[3L * AHEAD] + 1)->first_edge);
	__builtin_prefetch(&search->routes->of_node[next[3L * AHEAD]]);
	__builtin_prefetch(graph__edges(graph, next[2L * AHEAD]));
	edge = graph__edges(graph, next[AHEAD]);
	end = graph__edges(graph, next[AHEAD] + 1);
	for (int i = 0; i < AHEAD && edge + i < end; i++)
		prefetch_node(search, edge[i].target);
}

static int drain(struct search *search)
{
	int err = 0;

	while (!err && search->head < search->tail) {
		u32 index = search->queue[search->head++];

		prefetch_queue(search);
		err = expand(search, index, search->routes->of_node[index], false);
		if (!err && search->head % REPORT_EVERY == 0)
			err = progress__report(search->progress, PHASE_PATHS, search->tail,
					       search->graph->nodes.count);
	}
	return err;
}

static int add_root(struct routes *routes, struct root root)
{
	struct root *added = array__push(&routes->roots, sizeof(root));

	if (!added)
		return -ENOMEM;
	*added = root;
	return 0;
}

static int reach_from_last_root(struct search *search, u32 index, u32 label)
{
	return reach(search, index,
		     (struct step){ .parent = MAX_NODES + search->routes->roots.count - 1,
				    .label = label,
				    .top = true });
}

static int add_namespace(struct search *search, struct root root)
{
	struct reader *reader = search->graph->reader;
	struct object owner;
	u32 dict;

	if (!root.owner || object__read(reader, root.owner, &owner))
		return 0;
	dict = graph__find(search->graph, object__attributes(reader, &owner).dict);
	if (!is_open(search->graph, dict))
		return 0;
	graph__node(search->graph, dict)->flags |= NODE_NAMESPACE;
	return add_root(search->routes, root)
		       ?: reach_from_last_root(search, dict,
					       LABEL_NAMED + search->routes->roots.count);
}

/* A module comes after those that it imports from, so of two names the original is first. */
static int add_module(void *ctx, const struct reference *reference)
{
	struct search *search = ctx;
	struct root root = { ROOT_MODULE, reference->target, *reference };
	char name[MAX_NAME];

	if (reference->kind != REFERENCE_VALUE ||
	    str__read(search->graph->reader, reference->name, name, sizeof(name)))
		return 0;
	if (strcmp(name, "__main__") != 0)
		return add_namespace(search, root);
	search->main_module = root;
	return 0;
}

static int add_modules(struct search *search)
{
	struct reader *reader = search->graph->reader;
	u64 interpreter;
	int err = 0;

	for (u32 i = 0; !err && (interpreter = runtime__interpreter(reader, i)); i++) {
		u64 modules = interpreter__modules(reader, interpreter);

		if (modules)
			err = dict__references(reader, modules,
					       &(struct visitor){ add_module, search });
		search->graph->torn += err == -EAGAIN;
		if (!err || err == -EAGAIN)
			err = add_namespace(search, search->main_module);
	}
	return err;
}

static int add_classes(struct search *search)
{
	const struct graph *graph = search->graph;
	int err = 0;

	for (u32 i = 0; !err && i < graph->nodes.count; i++)
		if (graph__type(graph, i)->kind == KIND_TYPE)
			err = add_namespace(
				search, (struct root){ .kind = ROOT_CLASS,
						       .owner = graph__node(graph, i)->address });
	return err;
}

static int add_frames(struct search *search)
{
	const struct frame_edge *edges = search->graph->frame_edges.items;
	int err = 0;

	for (u32 i = 0; !err && i < search->graph->frame_edges.count; i++)
		if (is_open(search->graph, edges[i].target))
			err = add_root(search->routes,
				       (struct root){ ROOT_FRAME, 0, edges[i].reference })
				      ?: reach_from_last_root(
						 search, edges[i].target,
						 reference__label(&edges[i].reference));
	return err;
}

static int follow_guesses(struct search *search)
{
	search->guesses = true;
	search->head = 0;
	return search->tail < search->graph->nodes.count ? drain(search) : 0;
}

/* Suspects that share a route share a root, so that their objects fold into one path. */
static int reach_from_suspect(void *ctx, u32 suspect, u32 index)
{
	struct search *search = ctx;
	struct routes *routes = search->routes;
	const struct node *node = graph__node(search->graph, suspect);
	u32 label = node->flags & NODE_REACHED ? routes->of_node[suspect] : MAX_ROUTES + node->type;
	int err = 0;

	if (!is_open(search->graph, index) || index == suspect)
		return 0;
	if (search->suspect != node->address)
		err = add_root(routes, (struct root){ .kind = ROOT_C, .owner = node->address });
	search->suspect = node->address;
	return err ?: reach_from_last_root(search, index, SUSPECT_LABELS + label);
}

static int add_suspected(struct search *search)
{
	return suspects__find(&(struct suspect_search){ search->graph, search->progress,
							reach_from_suspect, search })
		       ?: drain(search);
}

static bool is_root_of_kind(const struct graph *graph, u32 index, enum root_kind kind)
{
	const struct node *node = graph__node(graph, index);

	if (kind == ROOT_C)
		return node__is_held_from_c(node) ||
		       (graph__type(graph, index)->kind == KIND_TYPE && node->flags & NODE_STATIC);
	return kind == ROOT_GARBAGE || node->flags & (NODE_UNCOUNTED | NODE_STATIC);
}

static int add_remaining(struct search *search, enum root_kind kind)
{
	int err = add_root(search->routes, (struct root){ .kind = kind });

	for (u32 i = 0; !err && i < search->graph->nodes.count; i++)
		if (is_open(search->graph, i) && is_root_of_kind(search->graph, i, kind))
			err = reach_from_last_root(search, i, kind - ROOT_C);
	return err ?: drain(search);
}

int routes__build(struct routes *routes, struct graph *graph, const struct heap_progress *progress)
{
	struct search search = {
		.routes = routes,
		.graph = graph,
		.progress = progress,
		.queue = calloc(graph->nodes.count + 1, sizeof(u32)),
	};
	const struct route_key other = { NO_NODE, NO_NODE, NO_NODE };
	int err = -ENOMEM;

	*routes = (struct routes){
		.graph = graph,
		.table = TABLE_OF(struct route, key),
		.of_node = calloc(graph->nodes.count + 1, sizeof(u32)),
	};
	if (search.queue && routes->of_node && table__get(&routes->table, &other))
		err = add_modules(&search) ?: add_classes(&search) ?: drain(&search);
	err = err ?: add_frames(&search) ?: drain(&search) ?: follow_guesses(&search);
	err = err ?: add_suspected(&search);
	for (enum root_kind kind = ROOT_C; !err && kind <= ROOT_GARBAGE; kind++)
		err = add_remaining(&search, kind);
	free(search.queue);
	memory__forget(&graph->reader->memory);
	return err;
}

void routes__clear(struct routes *routes)
{
	free(routes->roots.items);
	free(routes->of_node);
	table__clear(&routes->table);
	*routes = (struct routes){ 0 };
}
