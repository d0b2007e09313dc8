// SPDX-License-Identifier: BSD-2-Clause
#include "heap/path.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "output/format.h"
#include "python/dict.h"
#include "python/frame.h"

#define FIRST_STEPS 8 /* of a long path, all are checked and these are shown */
#define LAST_STEPS 6
#define NAME_LIMIT 120

struct writer {
	const struct routes *routes;
	struct reader *reader;
	struct path *path;
	size_t length;
	bool muted;
	bool of_suspect;
	bool in_namespace; /* the next name belongs to what the text ends with */
};

struct link_search {
	struct reference wanted;
	struct reference found;
	bool any;
};

static int put_chain(struct writer *writer, u32 holder, u32 node);

static struct writer writer_of(const struct routes *routes, struct path *path)
{
	*path = (struct path){ .last = REFERENCE_LOCAL };
	return (struct writer){ .routes = routes, .reader = routes->graph->reader, .path = path };
}

static PRINTF_LIKE(2) void put(struct writer *writer, const char *format, ...)
{
	char *end = writer->path->text + writer->length;
	va_list args;

	if (writer->muted)
		return;
	va_start(args, format);
	vsnprintf(end, sizeof(writer->path->text) - writer->length, format, args);
	va_end(args);
	writer->length += strlen(end);
}

/* A guess will do only if nothing better turns up. */
static int match_target(void *ctx, const struct reference *reference)
{
	struct link_search *search = ctx;

	if (reference->target != search->wanted.target)
		return 0;
	search->found = *reference;
	search->any = true;
	return reference->kind != REFERENCE_GUESS;
}

static int match_variable(void *ctx, const struct reference *reference)
{
	const struct reference *wanted = ctx;

	return reference->target == wanted->target && reference->code == wanted->code &&
	       reference->name == wanted->name;
}

char *class__name(struct reader *reader, u64 type, char *out, size_t size)
{
	const struct py_type *described = reader__type(reader, type);
	u64 dict = reader__field(reader, type, reader->shapes.type_dict);
	char module[NAME_LIMIT], name[NAME_LIMIT];

	if (described && described->heap &&
	    !str__read(reader, dict__lookup(reader, dict, "__module__"), module, sizeof(module)) &&
	    !str__read(reader, reader__field(reader, type, reader->shapes.class_qualname), name,
		       sizeof(name)))
		snprintf(out, size, "%s.%s", module, name);
	else
		snprintf(out, size, "%s", described ? described->name : "?");
	return out;
}

static void put_variable(struct writer *writer, const struct reference *reference)
{
	char name[NAME_LIMIT];

	put(writer, " %s()", code__name(writer->reader, reference->code, name, sizeof(name)));
	reference__name(writer->reader, reference, name, sizeof(name));
	if (reference->kind != REFERENCE_LOCAL)
		put(writer, " %s", name);
	else if (name[0])
		put(writer, " local %s", name);
	else
		put(writer, " operand");
}

static int put_frame(struct writer *writer, struct reference reference)
{
	struct reader *reader = writer->reader;
	char file[2 * MAX_NAME];

	if (threads__references(reader, &(struct visitor){ match_variable, &reference }) != 1)
		return -ESTALE;
	str__read(reader, reader__field(reader, reference.code, reader->layout.code_filename), file,
		  sizeof(file));
	put(writer, "%s", short_path(file));
	put_variable(writer, &reference);
	writer->in_namespace = reference.kind == REFERENCE_NAMESPACE;
	return 0;
}

static int put_namespace(struct writer *writer, const struct root *root, u64 dict)
{
	struct reader *reader = writer->reader;
	struct object owner;
	char name[MAX_NAME];

	if (object__read(reader, root->owner, &owner) ||
	    object__attributes(reader, &owner).dict != dict)
		return -ESTALE;
	if (root->kind == ROOT_CLASS)
		class__name(reader, root->owner, name, sizeof(name));
	else if (str__read(reader, root->reference.name, name, sizeof(name)))
		return -ESTALE;
	put(writer, "%s", name);
	writer->in_namespace = true;
	return 0;
}

// NOLINTBEGIN(misc-no-recursion): a suspect's own suspect is left out
static bool put_suspect(struct writer *writer, u64 address)
{
	const struct graph *graph = writer->routes->graph;
	u32 suspect = graph__find(graph, address);
	struct object object;
	struct writer own;
	struct path path;

	if (!address || writer->of_suspect || !graph__reread(graph, suspect, &object))
		return false;
	own = writer_of(writer->routes, &path);
	own.of_suspect = true;
	if (put_chain(&own, suspect, NO_NODE) || path.root >= ROOT_C)
		snprintf(path.text, sizeof(path.text), "%s", object.type->name);
	put(writer, "<held from C, perhaps by %s>", path.text);
	return true;
}

static int put_root(struct writer *writer, u32 top)
{
	static const char *const names[] = {
		[ROOT_C] = "<held from C>",
		[ROOT_IMMORTAL] = "<immortal or a class>",
		[ROOT_GARBAGE] = "<no referrer outside cycles>",
	};
	const struct node *node = graph__node(writer->routes->graph, top);
	const struct root *root = routes__root(writer->routes, node);

	writer->path->root = root->kind;
	if (root->kind <= ROOT_CLASS)
		return put_namespace(writer, root, node->address);
	if (root->kind == ROOT_FRAME)
		return put_frame(writer, root->reference);
	if (put_suspect(writer, root->owner))
		return 0;
	if (root->kind == ROOT_C && writer->routes->graph->torn)
		put(writer, "<held from C, or by something that changed>");
	else
		put(writer, "%s", names[root->kind]);
	return 0;
}

/* A length is shown only where the route has a single container for it to be the length of. */
static void put_container(struct writer *writer, u32 index, const struct object *holder,
			  const struct reference *link)
{
	const struct route *route = routes__at(writer->routes, writer->routes->of_node[index]);
	s64 length = object__length(writer->reader, holder);

	if (route->count <= 1 && length >= 0)
		put(writer, "[%s]", format_exact(length).text);
	if (link->kind == REFERENCE_KEY && holder->type->kind == KIND_DICT)
		put(writer, " key");
}

static void put_step(struct writer *writer, u32 index, const struct object *holder,
		     const struct reference *link)
{
	bool in_namespace = writer->in_namespace;
	char name[NAME_LIMIT];

	writer->in_namespace = link->kind == REFERENCE_NAMESPACE;
	if (in_namespace && link->kind == REFERENCE_VALUE &&
	    !str__read(writer->reader, link->name, name, sizeof(name))) {
		put(writer, ".%s", name);
		writer->path->last = REFERENCE_ATTRIBUTE;
		return;
	}
	if (in_namespace)
		put(writer, ".__dict__");
	writer->path->before_holder = writer->length;
	writer->path->holder = holder->type->kind;
	writer->path->last = link->kind;
	put(writer, " -> %.*s", NAME_LIMIT, holder->type->name);
	if (link->kind <= REFERENCE_VALUE)
		put_container(writer, index, holder, link);
	else if (link->kind == REFERENCE_GUESS)
		put(writer, " (opaque)");
	else if (link->code)
		put_variable(writer, link);
	else if (holder->type->kind != KIND_CELL && (link->field || link->name))
		put(writer, ".%s", reference__name(writer->reader, link, name, sizeof(name)));
}

static int follow(struct writer *writer, u32 from, u32 to)
{
	const struct graph *graph = writer->routes->graph;
	struct link_search search = { .wanted.target = graph__node(graph, to)->address };
	struct object holder;

	if (!graph__reread(graph, from, &holder) ||
	    object__references(writer->reader, &holder,
			       &(struct visitor){ match_target, &search }) < 0 ||
	    !search.any)
		return -ESTALE;
	put_step(writer, from, &holder, &search.found);
	return 0;
}

static int put_object(struct writer *writer, u32 index)
{
	struct object object;

	if (!graph__reread(writer->routes->graph, index, &object))
		return -ESTALE;
	if (writer->in_namespace &&
	    (writer->path->root != ROOT_FRAME || writer->path->before_holder))
		put(writer, ".__dict__");
	writer->path->before_object = writer->length;
	put(writer, " -> %.*s", NAME_LIMIT, object.type->name);
	return 0;
}

/*
 * An address can change hands between two reads, so a link counts only if both of its ends are what
 * they were before it is read and after.
 */
static int check_ends(const struct graph *graph, const u32 *nodes, u32 count)
{
	struct object object;
	u32 i = 0;

	memory__forget(&graph->reader->memory);
	while (i < count && graph__reread(graph, nodes[i], &object))
		i++;
	memory__forget(&graph->reader->memory);
	return i < count ? -ESTALE : 0;
}

/* Walks from the root down to @holder, and on to @node unless that is NO_NODE. */
static int put_chain(struct writer *writer, u32 holder, u32 node)
{
	const struct graph *graph = writer->routes->graph;
	u32 *chain, count = 1;
	int err;

	if (!(graph__node(graph, holder)->flags & NODE_REACHED))
		return -ESTALE;
	for (u32 at = holder; (at = graph__node(graph, at)->parent) < MAX_NODES;)
		count++;
	chain = calloc(count + 1, sizeof(*chain));
	if (!chain)
		return -ENOMEM;
	for (u32 i = count, at = holder; i--; at = graph__node(graph, at)->parent)
		chain[i] = at;
	if (node != NO_NODE)
		chain[count++] = node;
	err = check_ends(graph, chain, count) ?: put_root(writer, chain[0]);
	for (u32 i = 0; !err && i + 1 < count; i++) {
		bool hidden = i >= FIRST_STEPS && i + LAST_STEPS < count;

		if (hidden && !writer->in_namespace)
			put(writer, " -> ...");
		if (!writer->in_namespace)
			writer->muted = hidden;
		err = follow(writer, chain[i], chain[i + 1]);
	}
	writer->muted = false;
	err = err ?: put_object(writer, chain[count - 1]) ?: check_ends(graph, chain, count);
	free(chain);
	return err;
}
// NOLINTEND(misc-no-recursion)

int path__of_node(const struct routes *routes, u32 node, struct path *path)
{
	struct writer writer = writer_of(routes, path);

	return put_chain(&writer, node, NO_NODE);
}

int path__of_route(const struct routes *routes, const struct route *route, struct path *path,
		   u32 *example)
{
	struct writer writer = writer_of(routes, path);
	int err;

	/* A queue loses its first item soonest, and a stack its last. */
	*example = route->first;
	err = path__of_node(routes, *example, path);
	if (err == -ESTALE && route->last != route->first) {
		*example = route->last;
		err = path__of_node(routes, *example, path);
	}
	writer.length = strlen(path->text);
	if (!err && route->deeper && route->count > 1)
		put(&writer, " (or deeper)");
	return err;
}

int path__through(const struct routes *routes, u32 holder, u32 node, struct path *path)
{
	struct writer writer = writer_of(routes, path);

	return put_chain(&writer, holder, node);
}

int path__of_frame_edge(const struct routes *routes, const struct frame_edge *edge,
			struct path *path)
{
	struct writer writer = writer_of(routes, path);

	path->root = ROOT_FRAME;
	return check_ends(routes->graph, &edge->target, 1) ?: put_frame(&writer, edge->reference)
	       ?: put_object(&writer, edge->target) ?: check_ends(routes->graph, &edge->target, 1);
}

char *path__place(const struct path *path, char *out, size_t size)
{
	const char *role = "an item in";

	if (path->last > REFERENCE_VALUE) {
		snprintf(out, size, "held by %.*s", (int)path->before_object, path->text);
		return out;
	}
	if (path->last == REFERENCE_KEY)
		role = path->holder == KIND_SET ? "a member of" : "a key in";
	else if (path->last == REFERENCE_VALUE)
		role = "a value in";
	snprintf(out, size, "%s %.*s", role, (int)path->before_holder, path->text);
	return out;
}
