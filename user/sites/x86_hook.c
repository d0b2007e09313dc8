// SPDX-License-Identifier: BSD-2-Clause
#include "sites/x86_hook.h"

#include <string.h>

#define MAX_STEPS 4000
#define MAX_FORKS 64
#define MOST_OTHER_READS 32 /* of the flag, by tracemalloc itself */
#define SHORT_DISPLACEMENT 128

struct read {
	const struct insn *insn;
	bool doubtful;	   /* its base register could not be traced */
	bool behind_guard; /* a second look at the variable, on the way to the call */
};

struct search {
	struct code *code;
	struct hook hook;
	struct table reads;
	struct table spread; /* addresses of functions searched for reads through a pointer */
	struct table seen;   /* forks taken since the current read */
	struct hook_uses *uses;
	u64 base;
	u32 steps;
};

struct path {
	struct hook_use use;
	struct machine since_read;
	struct machine since_guard;
	u32 forks;
};

struct fork {
	const struct insn *branch;
	const struct insn *guard;
};

static struct value hook_value(const struct search *search)
{
	return (struct value){ .form = VALUE_GLOBAL, .offset = search->hook.variable };
}

static bool is_cold_path(const struct path *path)
{
	return path->use.at.guard && !path->use.conditional;
}

static bool sets_new_count(const struct search *search, const struct path *path,
			   const struct insn *insn)
{
	struct value stored = machine__read(&path->since_guard, search->code, &insn->from);

	return search->hook.callee_inlined && is_cold_path(path) && insn->op == OP_MOV &&
	       argument__is_plain(&insn->to) && insn->to.size == 8 && insn->to.reg != RSP &&
	       stored.form == VALUE_CONSTANT && stored.offset == 1;
}

static bool calls_hook(struct search *search, const struct path *path, const struct insn *insn)
{
	struct hook *hook = &search->hook;
	u64 callee;

	if (insn->op != OP_CALL && insn->op != OP_JUMP)
		return false;
	if (!hook->is_flag)
		return value__equals(machine__read(&path->since_read, search->code, &insn->to),
				     hook_value(search));
	callee = code__callee(search->code, insn);
	if (!hook->callee && !hook->callee_inlined && is_cold_path(path) && insn->op == OP_CALL &&
	    path->since_guard.registers[RDI].form == VALUE_REGISTER &&
	    !path->since_guard.registers[RDI].offset)
		hook->callee = callee;
	return callee && callee == hook->callee;
}

static void add_use(struct search *search, struct path *path, const struct insn *call)
{
	static const u8 argument_registers[] = { RDI, RSI, RDX };
	struct hook_use *use;

	path->use.at.call = insn__transfers(call) ? call : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(argument_registers); i++)
		path->use.arguments[i] = path->since_guard.registers[argument_registers[i]];
	if (!path->use.at.call)
		path->use.arguments[0] = machine__address(&path->since_guard, &call->to);
	use = code__checked(search->code, table__get(&search->uses->list, &path->use.at));
	if (use)
		*use = path->use;
}

static bool tests_hook(const struct search *search, const struct path *path,
		       const struct insn *branch)
{
	const struct value *compared = path->since_read.compared;

	return (branch->condition == IF_EQUAL || branch->condition == IF_NOT_EQUAL) &&
	       (value__equals(compared[0], hook_value(search)) ||
		value__equals(compared[1], hook_value(search)));
}

static bool is_stack_smashed(struct code *code, u64 address)
{
	const struct insn *insn = code__at(code, address);
	const char *import = insn ? code__import(code, insn) : NULL;

	return import && !strcmp(import, "__stack_chk_fail");
}

static void walk(struct search *search, struct path *path, u64 address);

/* Returns where the path goes on, or 0. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_FORKS deep
static u64 pass_branch(struct search *search, struct path *path, const struct insn *branch)
{
	struct fork fork = { branch, path->use.at.guard };
	struct path other;

	/* The call is made if the variable is not zero, or not the function that was inlined. */
	if (tests_hook(search, path, branch)) {
		if (!path->use.at.guard) {
			path->use.at.guard = branch;
			path->use.taken = branch->condition == IF_NOT_EQUAL;
			machine__start(&path->since_guard);
		}
		return (branch->condition == IF_NOT_EQUAL) != search->hook.callee_inlined
			       ? insn__target(branch)
			       : insn__end(branch);
	}
	if (is_stack_smashed(search->code, insn__target(branch)))
		return insn__end(branch);
	if (is_stack_smashed(search->code, insn__end(branch)))
		return insn__target(branch);
	if (table__find(&search->seen, &fork) ||
	    !code__checked(search->code, table__get(&search->seen, &fork)))
		return 0;
	if (++path->forks == MAX_FORKS) {
		search->steps = MAX_STEPS;
		return 0;
	}
	path->use.conditional |= path->use.at.guard != NULL;
	other = *path;
	walk(search, &other, insn__target(branch));
	return insn__end(branch);
}

/* Follows every path from @address for as long as the variable's value may matter. */
// NOLINTNEXTLINE(misc-no-recursion)
static void walk(struct search *search, struct path *path, u64 address)
{
	const struct insn *insn;

	while ((insn = code__at(search->code, address)) && search->steps++ < MAX_STEPS) {
		struct read *read = table__find(&search->reads, (const void *)&insn);

		if (read && is_cold_path(path))
			read->behind_guard = true;
		if (calls_hook(search, path, insn) || sets_new_count(search, path, insn)) {
			add_use(search, path, insn);
			return;
		}
		if (insn->op == OP_STOP || (insn->op == OP_CALL && path->use.at.guard))
			return;
		machine__step(&path->since_read, search->code, insn);
		machine__step(&path->since_guard, search->code, insn);
		if (!is_cold_path(path) && !machine__holds(&path->since_read, hook_value(search)))
			return;
		if (insn->op == OP_BRANCH)
			address = pass_branch(search, path, insn);
		else
			address = insn->op == OP_JUMP ? insn__target(insn) : insn__end(insn);
	}
}

/* False if there were too many paths to follow. */
static bool follow_read(struct search *search, const struct insn *read)
{
	const struct argument *memory = insn__memory(read);
	struct path path = { .use.at.read = read };

	machine__start(&path.since_read);
	machine__start(&path.since_guard);
	if (memory->reg != NO_REGISTER)
		path.since_read.registers[memory->reg] = (struct value){
			.form = VALUE_CONSTANT,
			.offset = search->hook.variable - memory->value,
		};
	search->steps = 0;
	walk(search, &path, read->address);
	table__clear(&search->seen);
	return search->steps < MAX_STEPS;
}

static bool reads_memory(const struct insn *insn)
{
	const struct argument *memory = insn__memory(insn);

	return argument__is_plain(memory) && memory->reg != RSP && !insn->stores &&
	       insn->op != OP_LEA;
}

static void add_read(struct search *search, const struct insn *insn, bool doubtful)
{
	struct read *read = table__get(&search->reads, (const void *)&insn);

	if (code__checked(search->code, read))
		read->doubtful = doubtful;
}

static bool add_if_based(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;
	const struct argument *memory = insn__memory(insn);
	u64 base = search->base;

	if (reads_memory(insn) && memory->reg != NO_REGISTER &&
	    base + memory->value == search->hook.variable &&
	    code__origin(search->code, insn, memory->reg, &base) == ORIGIN_CONSTANT)
		add_read(search, insn, false);
	return false;
}

/* @insn puts @base in a register: looks for reads through it in the same function. */
static void spread(struct search *search, const struct insn *insn, u64 base)
{
	u64 key[2] = { image__function(code__image(search->code), insn->address)->start, base };

	if (table__find(&search->spread, key) ||
	    !code__checked(search->code, table__get(&search->spread, key)))
		return;
	search->base = base;
	code__each_within(search->code, insn->address, 0, add_if_based, search);
}

static bool consider(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;
	const struct hook *hook = &search->hook;
	const struct argument *memory = insn__memory(insn);
	u64 address = code__constant(search->code, insn), base = hook->symbol;
	enum origin origin = ORIGIN_CONSTANT;

	if (address == hook->variable || address == hook->group) {
		spread(search, insn, address);
		return false;
	}
	if (!argument__is_plain(memory) || memory->reg == RSP)
		return false;
	address = memory->value + (memory->reg == NO_REGISTER ? 0 : base);
	if (address != hook->variable && (address != hook->group || insn->op != OP_LEA))
		return false;
	/* A base of unknown origin passes: nothing counts as a use unless it ends in the call. */
	if (memory->reg != NO_REGISTER)
		origin = base ? code__origin(search->code, insn, memory->reg, &base) : ORIGIN_OTHER;
	if (origin == ORIGIN_OTHER)
		return false;
	if (insn->op == OP_LEA)
		spread(search, insn, address);
	else if (reads_memory(insn))
		add_read(search, insn, origin == ORIGIN_UNKNOWN);
	return false;
}

static void find_mentions(struct search *search, u64 address)
{
	u64 displacement = address - search->hook.symbol;

	code__each_mention(search->code, address, consider, search);
	if (search->hook.symbol && displacement >= SHORT_DISPLACEMENT)
		code__each_displaced(search->code, search->hook.symbol, displacement, consider,
				     search);
}

static bool count_if_unreached(void *ctx, const struct insn *call)
{
	struct hook_uses *uses = ctx;
	const struct hook_use *use;

	table__for_each(&uses->list, use)
		if (use->at.call == call)
			return false;
	uses->unexplained++;
	return false;
}

static void drop_second_looks(struct search *search)
{
	struct table *list = &search->uses->list;

	for (u32 i = list->count; i--;) {
		struct hook_use *use = table__at(list, i);
		const struct read *read = table__find(&search->reads, (const void *)&use->at.read);

		if (read->behind_guard)
			table__remove(list, use);
	}
}

static struct search search__start(struct code *code, const struct hook *hook,
				   struct hook_uses *uses)
{
	*uses = (struct hook_uses){ .list = TABLE_OF(struct hook_use, at) };
	return (struct search){
		.code = code,
		.hook = *hook,
		.uses = uses,
		.reads = TABLE_OF(struct read, insn),
		.spread = { .item_size = 2 * sizeof(u64), .key_size = 2 * sizeof(u64) },
		.seen = { .item_size = sizeof(struct fork), .key_size = sizeof(struct fork) },
	};
}

void hook__find_uses(struct code *code, const struct hook *hook, struct hook_uses *uses)
{
	struct search search = search__start(code, hook, uses);
	const struct read *read;

	find_mentions(&search, hook->variable);
	if (hook->group != hook->variable)
		find_mentions(&search, hook->group);
	table__for_each(&search.reads, read)
		uses->unexplained += !follow_read(&search, read->insn) && !read->doubtful;
	if (hook->callee_inlined)
		uses->unexplained += search.reads.count > uses->list.count + MOST_OTHER_READS;
	else if (hook->is_flag)
		code__each_caller(code, hook->callee, count_if_unreached, uses);
	drop_second_looks(&search);
	table__clear(&search.reads);
	table__clear(&search.spread);
}

static bool try_as_hook(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;

	search->hook.variable = reads_memory(insn) ? code__accessed(search->code, insn) : 0;
	if (search->hook.variable)
		follow_read(search, insn);
	return search->uses->list.count;
}

bool hook__learn(struct code *code, const char *function, struct hook *hook)
{
	struct hook_uses uses;
	struct search search = search__start(code, hook, &uses);
	u64 address = binary__symbol(code__image(code)->binary, function);
	bool found = code__each_within(code, address, 1, try_as_hook, &search);

	if (!found && hook->is_flag) {
		search.hook.callee_inlined = true;
		found = code__each_within(code, address, 0, try_as_hook, &search);
	}

	table__clear(&uses.list);
	*hook = search.hook;
	return found;
}
