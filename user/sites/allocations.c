// SPDX-License-Identifier: BSD-2-Clause
/* The calls through the object allocator's function pointers, inlined or not. */
#include "sites/finder.h"
#include "util/log.h"

/* A function of PyMemAllocatorEx, which is in the stable ABI. Each takes a context first. */
struct allocator_function {
	u8 kind;
	u8 offset;
	u8 operands;
	const char *wrapper;
};

static const struct allocator_function functions[] = {
	{ SITE_MALLOC, 8, 1, "PyObject_Malloc" },
	{ SITE_CALLOC, 16, 2, "PyObject_Calloc" },
	{ SITE_REALLOC, 24, 2, "PyObject_Realloc" },
};

static struct site_meaning meaning_of(const struct allocator_function *function,
				      struct operand first, struct operand second)
{
	return (struct site_meaning){
		.kind = function->kind,
		.first = first,
		.second = function->operands > 1 ? second : (struct operand){ 0 },
	};
}

static bool add_guarded(struct finder *finder, const struct allocator_function *function,
			const struct hook_use *use)
{
	struct site site =
		site_at_guard(use, meaning_of(function, value__operand(use->arguments[1]),
					      value__operand(use->arguments[2])));

	return !use->conditional && site.meaning.first.form != OPERAND_UNKNOWN &&
	       (function->operands == 1 || site.meaning.second.form != OPERAND_UNKNOWN) &&
	       finder__add(finder, &site);
}

static bool add_outright(struct finder *finder, const struct allocator_function *function,
			 const struct hook_use *use)
{
	const struct range *host = image__function(finder->image, use->at.call->address);
	struct site site = {
		.meaning = meaning_of(function, register_operand(RDI), register_operand(RSI)),
	};

	if (host->start == binary__symbol(finder->binary, function->wrapper) &&
	    site_near(finder->code, host->start, &site))
		return finder__add(finder, &site);
	site.address = use->at.call->address;
	site.meaning = meaning_of(function, register_operand(RSI), register_operand(RDX));
	if (finder__add(finder,
			(struct site[]){ site_for_call(finder->code, use->at.call, site.meaning) }))
		return true;
	return finder__add(finder, &site);
}

static void add_uses(struct finder *finder, u64 table, const struct allocator_function *function)
{
	struct hook hook = { .variable = table + function->offset, .group = table };
	const struct hook_use *use;
	struct hook_uses uses;

	if (finder->layout->minor >= 12)
		finder__place_hook(finder, &hook, "_PyRuntime");
	hook__find_uses(finder->code, &hook, &uses);
	finder->sites->unexplained_allocations += uses.unexplained + !uses.list.count;
	table__for_each(&uses.list, use) {
		if ((use->at.guard ? add_guarded : add_outright)(finder, function, use))
			continue;
		log_debug("unexplained use of the allocator at %#llx", use->at.read->address);
		finder->sites->unexplained_allocations++;
	}
	table__clear(&uses.list);
}

int find_allocations(struct finder *finder)
{
	static const char *const wrappers[DOMAIN_COUNT] = {
		[DOMAIN_RAW] = "PyMem_RawMalloc",
		[DOMAIN_MEM] = "PyMem_Malloc",
		[DOMAIN_OBJECT] = "PyObject_Malloc",
	};
	u64 *tables = finder->sites->allocators;

	for (int domain = 0; domain < DOMAIN_COUNT; domain++) {
		struct hook hook = { 0 };

		if (!hook__learn(finder->code, wrappers[domain], &hook))
			return finder__refuse("the memory allocators");
		tables[domain] = hook.variable - functions[0].offset;
	}
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		add_uses(finder, tables[DOMAIN_OBJECT], &functions[i]);
	return 0;
}
