// SPDX-License-Identifier: BSD-2-Clause
/*
 * The collector's functions are neither exported nor safe from inlining, and a return cannot be
 * probed cheaply. But it tests gc.set_debug()'s flags at just the right moments, and each test is a
 * branch that leads to a message. So find the message, and walk back to the branch.
 */
#include <string.h>

#include "sites/finder.h"
#include "util/log.h"

#define DEBUG_STATS 1
#define DEBUG_COLLECTABLE 2
#define ANY_BRANCH 0
#define MAX_GUARDS 24
#define MAX_STEPS 256
#define MAX_DISTANCE 16 /* instructions from a test to its branch, or from a text to its call */

struct step {
	const struct insn *insn;
	struct operand argument; /* where the message's first value is just after the instruction */
};

struct search {
	struct finder *finder;
	const char *text;
	enum site_kind kind;
	s64 flag;
	struct table steps;
	struct operand argument;
	struct site guards[MAX_GUARDS];
	size_t count;
	bool failed;
};

static bool tests_flag(struct code *code, const struct insn *branch, s64 flag)
{
	const struct insn *insn = branch;

	if (flag == ANY_BRANCH)
		return true;
	for (int i = 0; i < MAX_DISTANCE && (insn = code__before(code, insn)); i++)
		if (insn->sets_flags)
			return (insn->op == OP_TEST || insn->op == OP_OTHER) &&
			       insn->from.kind == ARGUMENT_IMMEDIATE && insn->from.value == flag;
	return false;
}

static struct operand argument_before(const struct insn *insn, struct operand after)
{
	const struct argument *from = &insn->from;

	if (insn->op == OP_CALL)
		return (struct operand){ 0 };
	if (after.form == OPERAND_CONSTANT || !(insn->writes >> after.reg & 1))
		return after;
	if (after.form != OPERAND_REGISTER)
		return (struct operand){ 0 };
	if (insn__zeroes(insn))
		return (struct operand){ .form = OPERAND_CONSTANT };
	if (insn->op != OP_MOV)
		return (struct operand){ 0 };
	if (from->kind == ARGUMENT_IMMEDIATE)
		return (struct operand){ .form = OPERAND_CONSTANT, .offset = (s32)from->value };
	if (argument__is_register(from))
		return register_operand(from->reg);
	if (argument__is_plain(from) && from->reg != NO_REGISTER)
		return (struct operand){ OPERAND_MEMORY, from->reg, (s32)from->value };
	return (struct operand){ 0 };
}

static void add_step(struct search *search, const struct insn *insn)
{
	struct step *step;

	if (table__find(&search->steps, (const void *)&insn))
		return;
	step = code__checked(search->finder->code, table__get(&search->steps, (const void *)&insn));
	if (step)
		step->argument = search->argument;
}

static bool add_jump(void *ctx, const struct insn *insn)
{
	if (insn->op != OP_CALL)
		add_step(ctx, insn);
	return false;
}

static bool stop(void *ctx, const struct insn *insn)
{
	(void)ctx;
	(void)insn;
	return true;
}

static void go_back(struct search *search, const struct insn *insn)
{
	struct code *code = search->finder->code;
	const struct insn *before = code__before(code, insn);

	/* A call just before a jump's target is one that never returns. */
	if (before &&
	    (before->op != OP_CALL || !code__each_source(code, insn->address, stop, NULL)))
		add_step(search, before);
	code__each_source(code, insn->address, add_jump, search);
}

static void add_guard(struct search *search, const struct step *step)
{
	struct site site = { .address = step->insn->address, .meaning.kind = search->kind };

	if (search->kind == SITE_GC_START) {
		site.meaning.first = step->argument;
		search->failed |= step->argument.form == OPERAND_UNKNOWN;
	}
	search->failed |= search->count == MAX_GUARDS || !step->insn->emulated;
	if (!search->failed)
		search->guards[search->count++] = site;
}

/* The compiler may have copied the test into several paths, so every one is followed. */
static bool follow_mention(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;
	struct code *code = search->finder->code;

	for (int i = 0; insn && search->kind == SITE_GC_START && insn->op != OP_CALL; i++)
		insn = i < MAX_DISTANCE ? code__at(code, insn__target(insn) ?: insn__end(insn))
					: NULL;
	search->failed |= !insn;
	search->argument = register_operand(RSI);
	if (insn)
		go_back(search, insn);
	for (u32 i = 0; i < search->steps.count && !search->failed; i++) {
		struct step step = *(struct step *)table__at(&search->steps, i);

		search->failed |= i == MAX_STEPS;
		search->argument = argument_before(step.insn, step.argument);
		if (step.insn->op == OP_BRANCH && tests_flag(code, step.insn, search->flag))
			add_guard(search, &step);
		else
			go_back(search, step.insn);
	}
	table__clear(&search->steps);
	return false;
}

static bool follow_if_text(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;
	u64 address = code__constant(search->finder->code, insn);
	const char *text = address ? binary__string(search->finder->binary, address) : NULL;

	return text && !strcmp(text, search->text) && follow_mention(search, insn);
}

static u64 find_text(const struct binary *binary, const char *text)
{
	size_t count;
	const Elf64_Phdr *segments = binary__segments(binary, &count);

	/* Constants follow the code, so this order has less to read. */
	while (count--) {
		const Elf64_Phdr *segment = &segments[count];
		const char *bytes = binary__bytes(binary, segment->p_vaddr, segment->p_filesz);

		if (segment->p_type != PT_LOAD || segment->p_flags & PF_W || !bytes)
			continue;
		const char *found = memmem(bytes, segment->p_filesz, text, strlen(text));

		if (found)
			return segment->p_vaddr + (found - bytes);
	}
	return 0;
}

/* A short text is sought only within the function at @within. */
static void find_guards(struct search *search, enum site_kind kind, const char *text, s64 flag,
			u64 within)
{
	struct finder *finder = search->finder;
	u64 address = within ? 0 : find_text(finder->binary, text);
	size_t before = search->count;

	search->kind = kind;
	search->text = text;
	search->flag = flag;
	if (within)
		code__each_within(finder->code, within, 0, follow_if_text, search);
	else if (address)
		code__each_mention(finder->code, address, follow_mention, search);
	search->failed |= search->count == before;
}

int find_collector(struct finder *finder)
{
	const struct py_layout *layout = finder->layout;
	struct search search = { .finder = finder, .steps = TABLE_OF(struct step, insn) };

	find_guards(&search, SITE_GC_START, "gc: collecting generation %d", DEBUG_STATS, 0);
	/* The incremental collector reports late or never, but then it calls gc.callbacks. */
	if (layout__collects_in_increments(layout))
		find_guards(&search, SITE_GC_END, "stop", ANY_BRANCH, search.guards[0].address);
	else
		find_guards(&search, SITE_GC_END, "gc: done, %zd unreachable", DEBUG_STATS, 0);
	if (!layout->free_threaded && !layout__collects_in_increments(layout))
		find_guards(&search, SITE_GC_MARKED, "collectable", DEBUG_COLLECTABLE,
			    search.guards[0].address);

	for (size_t i = 0; i < search.count; i++)
		search.failed |= table__find(&finder->found, &search.guards[i].address) &&
				 !finder__add(finder, &search.guards[i]);
	if (search.failed) {
		log_debug("cannot find the cycle collector in this build of Python");
		return 0;
	}
	for (size_t i = 0; i < search.count; i++)
		finder__add(finder, &search.guards[i]);
	finder->sites->has_collector = true;
	return 0;
}
