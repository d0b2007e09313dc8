// SPDX-License-Identifier: BSD-2-Clause
#include "heap/suspects.h"

#define STRIDE 64	   /* words; so many in a row that are no objects end the look at a block */
#define MOST_ZEROS 8192	   /* in a row; beyond them may be pages that were never touched */
#define LARGEST_STRUCT 256 /* a block up to this size is taken to point to others */
#define RECENT_BLOCKS 256
#define REPORT_EVERY 16384

struct walk {
	const struct suspect_search *search;
	u32 suspect;
	u64 work;
	u64 recent[RECENT_BLOCKS]; /* all instances of a type may point to its module's state */
};

static int keep_up(struct walk *walk, u64 work)
{
	const struct suspect_search *search = walk->search;

	walk->work += work;
	if (walk->work < REPORT_EVERY)
		return 0;
	walk->work = 0;
	return progress__report(search->progress, PHASE_PATHS, walk->suspect,
				search->graph->nodes.count);
}

static u64 size_if_new(struct walk *walk, u64 block)
{
	u64 *recent = &walk->recent[block / 16 % RECENT_BLOCKS];

	if (*recent == block || !may_be_block(block))
		return 0;
	*recent = block;
	return scan__block_size(walk->search->graph->reader, block);
}

// NOLINTNEXTLINE(misc-no-recursion): one level
static int search_block(struct walk *walk, u64 block, bool nested)
{
	const struct suspect_search *search = walk->search;
	const struct graph *graph = search->graph;
	u64 size = size_if_new(walk, block), zeros = 0, others = 0;
	int err = 0;

	for (u64 at = 0; !err && at + WORD <= size && zeros < MOST_ZEROS && others < STRIDE;
	     at += WORD) {
		u64 word = reader__word(graph->reader, block + at);
		u32 node = word ? graph__find(graph, word) : NO_NODE;

		zeros = word ? 0 : zeros + 1;
		others = node == NO_NODE ? others + !!word : 0;
		if (node != NO_NODE && node__is_held_from_c(graph__node(graph, node)))
			err = search->found(search->ctx, walk->suspect, node);
		else if (node == NO_NODE && !nested && size <= LARGEST_STRUCT)
			err = search_block(walk, word, true);
		err = err ?: keep_up(walk, 1);
	}
	return err;
}

static int search_field(void *ctx, const struct reference *reference)
{
	struct walk *walk = ctx;

	if (reference->kind != REFERENCE_GUESS || !may_be_block(reference->target) ||
	    graph__find(walk->search->graph, reference->target) != NO_NODE)
		return 0;
	return search_block(walk, reference->target, false);
}

int suspects__find(const struct suspect_search *search)
{
	const struct graph *graph = search->graph;
	struct walk walk = { .search = search };
	struct object object;
	int err = 0;

	for (; !err && walk.suspect < graph->nodes.count; walk.suspect++) {
		const struct py_type *type = graph__type(graph, walk.suspect);

		if (type->opaque && type->kind == KIND_PLAIN &&
		    graph__reread(graph, walk.suspect, &object))
			err = object__blocks(graph->reader, &object,
					     &(struct visitor){ search_field, &walk })
				      ?: keep_up(&walk, 4);
	}
	return err;
}
