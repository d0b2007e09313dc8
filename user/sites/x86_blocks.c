// SPDX-License-Identifier: BSD-2-Clause
/*
 * Finds where an allocator's result is in a register, so that no return probe is needed: after the
 * call, or where inlined code takes the block off a free list. Only the first of these sites to be
 * hit after a request counts, so a site too many costs time and nothing else.
 */
#include <string.h>

#include "sites/finder.h"

#define MAX_RETURNS 3
#define MAX_STEPS 600
#define POOL_FREE_LIST 8  /* pymalloc */
#define PAGE_FREE_LIST 16 /* mimalloc */

struct search {
	struct finder *finder;
	const struct allocator_function *function;
	struct table queue; /* of struct step */
	int returns;
	bool complete;
};

struct step {
	u64 address;
	bool shared;				  /* the code serves many callers */
	const struct insn *loads[REGISTER_COUNT]; /* that last set each register */
	const struct insn *bases[REGISTER_COUNT]; /* and that had set the base of that load */
};

static bool add_site(struct search *search, struct site *site, bool shared)
{
	struct finder *finder = search->finder;
	const struct site *known = table__find(&finder->found, &site->address);
	s32 number = SHARED_BLOCK_SITE;

	if (known)
		number = known->meaning.second.offset;
	else if (!shared && finder->block_sites + 1 < MAX_BLOCK_SITES)
		number = (s32)++finder->block_sites;
	site->meaning.second = constant_operand(number);
	return finder__add(finder, site);
}

static bool add_after(struct search *search, const struct insn *insn, u8 reg, bool shared)
{
	struct site site = { .meaning = { .kind = SITE_BLOCK, .first = register_operand(reg) } };

	return site_after(search->finder->code, insn__end(insn), &site) &&
	       add_site(search, &site, shared);
}

/* The last resort: the instruction after the call, though it takes two traps. */
static bool add_stepped(struct search *search, const struct insn *call)
{
	struct site site = {
		.address = insn__end(call),
		.meaning = { .kind = SITE_BLOCK, .first = register_operand(RAX) },
	};

	return code__at(search->finder->code, site.address) && add_site(search, &site, false);
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_RETURNS deep
static bool add_return(void *ctx, const struct insn *call)
{
	struct search *search = ctx;
	struct finder *finder = search->finder;

	if (call->op == OP_CALL) {
		search->complete &=
			add_after(search, call, RAX, false) || add_stepped(search, call);
	} else if (search->returns < MAX_RETURNS) {
		search->returns++;
		code__each_caller(finder->code,
				  image__function(finder->image, call->address)->start, add_return,
				  search);
		search->returns--;
	}
	return false;
}

static bool is_plain_load(const struct insn *insn)
{
	return insn && insn->op == OP_MOV && argument__is_register(&insn->to) &&
	       insn->to.size == 8 && argument__is_plain(&insn->from) &&
	       insn->from.reg < REGISTER_COUNT;
}

/* If @insn is "pool->free = *block", returns the earlier "block = pool->free". */
static const struct insn *popped_by(const struct step *step, const struct insn *insn)
{
	const struct insn *next, *block;

	if (insn->op != OP_MOV || !argument__is_plain(&insn->to) ||
	    !argument__is_register(&insn->from) ||
	    (insn->to.value != POOL_FREE_LIST && insn->to.value != PAGE_FREE_LIST))
		return NULL;
	next = step->loads[insn->from.reg];
	if (!is_plain_load(next) || next->from.value)
		return NULL;
	block = step->bases[insn->from.reg];
	return is_plain_load(block) && block->from.reg == insn->to.reg &&
			       block->from.value == insn->to.value
		       ? block
		       : NULL;
}

/*
 * Inlined code calls out only for the block. But deeper down an allocator calls for arenas and
 * pages, and a realloc that stays in place runs on into its caller's code.
 */
static bool may_return_block(const struct search *search, const struct insn *call, bool shared)
{
	const struct finder *finder = search->finder;
	const char *import = code__import(finder->code, call);
	u64 callee = code__callee(finder->code, call);

	if (import)
		return strstr(import, "alloc");
	if (!shared && search->function->field != ALLOCATOR_REALLOC)
		return true;
	return callee && (callee == finder__allocator(finder, DOMAIN_MEM, ALLOCATOR_MALLOC) ||
			  callee == finder__allocator(finder, DOMAIN_RAW, ALLOCATOR_REALLOC) ||
			  callee == binary__symbol(finder->binary, "PyMem_RawMalloc") ||
			  callee == binary__symbol(finder->binary, "PyMem_RawRealloc"));
}

static void enqueue(struct search *search, const struct step *step, u64 address)
{
	struct step *next;

	if (!address || table__find(&search->queue, &address))
		return;
	next = code__checked(search->finder->code, table__get(&search->queue, &address));
	if (next) {
		*next = *step;
		next->address = address;
	}
}

static void take_step(struct search *search, struct step step)
{
	struct code *code = search->finder->code;
	const struct insn *insn = code__at(code, step.address), *block;
	const char *import = insn ? code__import(code, insn) : NULL;

	if (!insn || insn->op == OP_STOP)
		return;
	block = popped_by(&step, insn);
	if (block) {
		/* Objects are many, and the callers of their allocator have sites of their own. */
		if (!step.shared || search->function->domain != DOMAIN_OBJECT)
			add_after(search, block, block->to.reg, step.shared);
		return;
	}
	if (insn->op == OP_CALL && !(import && !strcmp(import, "__tls_get_addr"))) {
		if (may_return_block(search, insn, step.shared))
			add_after(search, insn, RAX, step.shared);
		return;
	}
	if (is_plain_load(insn))
		step.bases[insn->to.reg] = step.loads[insn->from.reg];
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		if (insn->writes >> reg & 1)
			step.loads[reg] = insn;
	if (insn->op != OP_JUMP)
		enqueue(search, &step, insn__end(insn));
	if (insn->op == OP_JUMP || insn->op == OP_BRANCH) {
		step.shared |= code__is_called(code, insn__target(insn));
		enqueue(search, &step, insn__target(insn));
	}
}

static void walk_allocator(struct search *search, u64 start, bool shared)
{
	search->queue = TABLE_OF(struct step, address);
	enqueue(search, &(struct step){ .shared = shared }, start);
	for (u32 i = 0; i < search->queue.count && i < MAX_STEPS; i++)
		take_step(search, *(struct step *)table__at(&search->queue, i));
	table__clear(&search->queue);
}

bool add_block_sites(struct finder *finder, const struct allocator_function *function,
		     const struct hook_use *use)
{
	struct search search = { .finder = finder, .function = function, .complete = true };
	u64 wrapper = binary__symbol(finder->binary, function->wrapper);
	bool in_wrapper = is_in_wrapper(finder, function, use);
	const struct insn *guard = use->at.guard;

	if (in_wrapper)
		code__each_caller(finder->code, wrapper, add_return, &search);
	else
		add_return(&search, use->at.call);
	/*
	 * Extension modules call the wrappers from their own files, so look inside those too. An
	 * allocator with a context is a debug hook, whose inner blocks are not the ones it returns.
	 */
	if (guard)
		walk_allocator(&search, use->taken ? insn__end(guard) : insn__target(guard),
			       in_wrapper);
	else if (in_wrapper && !finder__allocator(finder, function->domain, ALLOCATOR_CONTEXT))
		walk_allocator(&search,
			       finder__allocator(finder, function->domain, function->field), true);
	return search.complete;
}
