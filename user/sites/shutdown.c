// SPDX-License-Identifier: BSD-2-Clause
/* The last moments at which the objects of a process are all still there. */
#include <string.h>

#include "sites/finder.h"

#define TELLING_DISPLACEMENT 512

struct search {
	struct finder *finder;
	u64 runtime;
	u64 finalizing;
};

static bool add_shutdown(struct finder *finder, const struct insn *insn)
{
	return finder__add(
		finder, &(struct site){ .address = insn->address, .meaning.kind = SITE_SHUTDOWN });
}

static bool reads_runtime(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;

	if (insn->op == OP_LEA || code__constant(search->finder->code, insn) == search->runtime)
		return false;
	search->finalizing = code__accessed(search->finder->code, insn);
	return search->finalizing > search->runtime;
}

static bool add_if_finalizing(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;
	const struct argument *memory = insn__memory(insn);
	u64 address;

	if (!insn->stores || insn->from.kind != ARGUMENT_REGISTER || memory->size != 8)
		return false;
	/* From 3.13 _PyRuntime may come as an argument, but the field is far enough in to be
	 * telling. */
	address = code__accessed(search->finder->code, insn);
	if (!address && memory->reg != RSP && memory->value >= TELLING_DISPLACEMENT)
		address = search->runtime + memory->value;
	if (address != search->finalizing)
		return false;
	return add_shutdown(search->finder, insn);
}

static bool add_if_exit(void *ctx, const struct insn *insn)
{
	struct finder *finder = ctx;
	const char *import = code__import(finder->code, insn);
	u64 own = insn->op == OP_CALL && !import ? binary__symbol(finder->binary, "_exit") : 0;

	if (import ? strcmp(import, "_exit") != 0 : !own || insn__target(insn) != own)
		return false;
	return add_shutdown(finder, insn);
}

int find_shutdown(struct finder *finder)
{
	const struct binary *binary = finder->binary;
	struct search search = { .finder = finder,
				 .runtime = binary__symbol(binary, "_PyRuntime") };
	u64 getter = binary__symbol(binary, "Py_IsFinalizing")
			     ?: binary__symbol(binary, "_Py_IsFinalizing");

	if (!code__each_within(finder->code, getter, 0, reads_runtime, &search) ||
	    !code__each_within(finder->code, binary__symbol(binary, "Py_FinalizeEx"), 1,
			       add_if_finalizing, &search))
		return finder__refuse("the start of the interpreter's shutdown");
	/* Only os._exit(): the other callers of _exit() are children that failed to exec. */
	for (u64 method = 0; (method = finder__next_method(finder, "_exit", method));)
		if (code__each_within(finder->code,
				      image__word(finder->image, method + METHOD_FUNCTION), 1,
				      add_if_exit, finder))
			return 0;
	return finder__refuse("the function os._exit()");
}
