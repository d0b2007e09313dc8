// SPDX-License-Identifier: BSD-2-Clause
/* The calls through the allocators' function pointers, inlined or not. */
#include "sites/finder.h"
#include "util/log.h"

static struct site_meaning meaning_of(const struct allocator_function *function,
				      struct operand first, struct operand second)
{
	struct site_meaning meaning = { .kind = function->kind, .first = first, .second = second };

	/* One kind of site serves for a buffer's malloc and calloc. */
	if (function->field == ALLOCATOR_MALLOC || function->field == ALLOCATOR_FREE)
		meaning.second = constant_operand(function->kind == SITE_BUFFER_MALLOC);
	return meaning;
}

static bool add_guarded(struct finder *finder, const struct allocator_function *function,
			const struct hook_use *use)
{
	struct site site =
		site_at_guard(use, meaning_of(function, value__operand(use->arguments[1]),
					      value__operand(use->arguments[2])));

	return !use->conditional && site.meaning.first.form != OPERAND_UNKNOWN &&
	       site.meaning.second.form != OPERAND_UNKNOWN && finder__add(finder, &site);
}

/* A wrapper that only jumps has nothing cheap to probe, but the functions that it reaches have. */
static bool add_free_functions(struct finder *finder)
{
	const u64 *functions = finder->sites->buffer_frees;

	for (size_t i = 0; i < ARRAY_SIZE(finder->sites->buffer_frees); i++) {
		struct site site = {
			.address = functions[i],
			.meaning = { .kind = SITE_FREE, .first = register_operand(RSI) },
		};

		if (!site_near(finder->code, functions[i], &site) &&
		    !code__at(finder->code, functions[i]))
			return false;
		if (!finder__add(finder, &site))
			return false;
	}
	return true;
}

bool is_in_wrapper(const struct finder *finder, const struct allocator_function *function,
		   const struct hook_use *use)
{
	return image__function(finder->image, use->at.read->address)->start ==
	       binary__symbol(finder->binary, function->wrapper);
}

static bool add_outright(struct finder *finder, const struct allocator_function *function,
			 const struct hook_use *use, bool may_follow)
{
	u64 wrapper = binary__symbol(finder->binary, function->wrapper);
	bool in_wrapper = is_in_wrapper(finder, function, use);
	struct site_meaning at_call =
		meaning_of(function, register_operand(RSI), register_operand(RDX));
	struct site site = {
		.meaning = meaning_of(function, register_operand(RDI), register_operand(RSI)),
	};

	if (in_wrapper && function->field == ALLOCATOR_FREE)
		return add_free_functions(finder);
	if (in_wrapper && site_near(finder->code, wrapper, &site))
		return finder__add(finder, &site);
	if (use->at.guard)
		return add_guarded(finder, function, use);
	site = site_for_call(finder->code, use->at.call, at_call, may_follow);
	return finder__add(finder, &site) ||
	       finder__add(finder,
			   &(struct site){ .address = use->at.call->address, .meaning = at_call });
}

static bool is_guarded(const struct finder *finder, const struct allocator_function *function,
		       const struct hook_use *use)
{
	/* This one is best seen at its entry, where the caller's registers are intact. */
	return use->at.guard &&
	       !(function->kind == SITE_BUFFER_REALLOC && is_in_wrapper(finder, function, use));
}

bool add_allocator_sites(struct finder *finder, const struct allocator_function *function,
			 bool blocks)
{
	u64 table = finder->sites->allocators[function->domain];
	struct hook hook = { .variable = table + function->field, .group = table };
	bool complete, may_follow = !blocks && function->field < ALLOCATOR_REALLOC;
	const struct hook_use *use;
	struct hook_uses uses;

	if (finder->layout->minor >= 12)
		finder__place_hook(finder, &hook, "_PyRuntime");
	hook__find_uses(finder->code, &hook, &uses);
	complete = uses.list.count && !uses.unexplained;
	table__for_each(&uses.list, use) {
		if (!(is_guarded(finder, function, use)
			      ? add_guarded(finder, function, use)
			      : add_outright(finder, function, use, may_follow))) {
			log_debug("unexplained use of %s at %#llx", function->wrapper,
				  use->at.read->address);
			complete = false;
		} else if (blocks && !add_block_sites(finder, function, use)) {
			log_debug("cannot follow the block from %s at %#llx", function->wrapper,
				  use->at.read->address);
			finder->loses_blocks = true;
		}
	}
	table__clear(&uses.list);
	return complete;
}

/* Up to 3.12 the keys of dicts and the data of bytearrays come from the object allocator. */
static bool has_object_buffers(const struct finder *finder)
{
	return finder->extras & SITES_BUFFERS && finder->layout->minor < 13;
}

int find_allocations(struct finder *finder)
{
	static const char *const wrappers[DOMAIN_COUNT] = {
		[DOMAIN_RAW] = "PyMem_RawMalloc",
		[DOMAIN_MEM] = "PyMem_Malloc",
		[DOMAIN_OBJECT] = "PyObject_Malloc",
	};
	static const struct allocator_function functions[] = {
		{ "PyObject_Malloc", DOMAIN_OBJECT, ALLOCATOR_MALLOC, SITE_MALLOC },
		{ "PyObject_Calloc", DOMAIN_OBJECT, ALLOCATOR_CALLOC, SITE_CALLOC },
		{ "PyObject_Realloc", DOMAIN_OBJECT, ALLOCATOR_REALLOC, SITE_REALLOC },
	};
	struct sites *sites = finder->sites;

	for (int domain = 0; domain < DOMAIN_COUNT; domain++) {
		struct hook hook = { 0 };

		if (!hook__learn(finder->code, wrappers[domain], &hook))
			return finder__refuse("the memory allocators");
		sites->allocators[domain] = hook.variable - ALLOCATOR_MALLOC;
	}
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		sites->unexplained_allocations +=
			!add_allocator_sites(finder, &functions[i], has_object_buffers(finder));
	return 0;
}

static bool add_export(struct finder *finder, const char *name, struct site_meaning meaning)
{
	struct site site = { .address = binary__symbol(finder->binary, name), .meaning = meaning };

	return (site_near(finder->code, site.address, &site) ||
		code__at(finder->code, site.address)) &&
	       finder__add(finder, &site);
}

int find_buffers(struct finder *finder)
{
	static const struct allocator_function functions[] = {
		{ "PyMem_Malloc", DOMAIN_MEM, ALLOCATOR_MALLOC, SITE_BUFFER_MALLOC },
		{ "PyMem_Calloc", DOMAIN_MEM, ALLOCATOR_CALLOC, SITE_BUFFER_MALLOC },
		{ "PyMem_Realloc", DOMAIN_MEM, ALLOCATOR_REALLOC, SITE_BUFFER_REALLOC },
		{ "PyMem_Free", DOMAIN_MEM, ALLOCATOR_FREE, SITE_FREE },
		{ "PyObject_Free", DOMAIN_OBJECT, ALLOCATOR_FREE, SITE_FREE },
	};
	struct site_meaning track = { SITE_TRACK, register_operand(RSI), register_operand(RDX) };
	struct site_meaning untrack = { .kind = SITE_FREE, .first = register_operand(RSI) };
	struct sites *sites = finder->sites;
	bool complete;

	if (!(finder->extras & SITES_BUFFERS))
		return 0;
	sites->buffer_frees[0] = finder__allocator(finder, DOMAIN_MEM, ALLOCATOR_FREE);
	sites->buffer_frees[1] = finder__allocator(finder, DOMAIN_RAW, ALLOCATOR_FREE);
	complete = add_export(finder, "PyTraceMalloc_Track", track) &&
		   add_export(finder, "PyTraceMalloc_Untrack", untrack);
	for (const struct allocator_function *function = functions;
	     complete && function < functions + ARRAY_SIZE(functions); function++)
		if (function->domain == DOMAIN_MEM || has_object_buffers(finder))
			complete = add_allocator_sites(finder, function,
						       function->field != ALLOCATOR_FREE);
	if (!complete || finder->loses_blocks)
		sites->buffer_frees[0] = sites->buffer_frees[1] = 0;
	return 0;
}
