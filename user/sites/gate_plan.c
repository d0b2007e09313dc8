// SPDX-License-Identifier: BSD-2-Clause
#include "sites/gate_plan.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "sites/finder.h"
#include "util/log.h"

#define MAX_PATH 64 /* instructions from the read of the hook to its call */
#define MAX_PROLOGUE 24
#define LONG_BRANCH 6
#define SHORT_BRANCH 2
#define FUNCTION_ALIGNMENT 16
#define CALLEE_JUMP_BYTES 14
#define ALLOCATOR_MALLOC 8
#define BYTE_NOP 0x90
#define BYTE_RET 0xc3

struct planner {
	struct gate_plan *plan;
	const struct binary *binary;
	struct code *code;
};

static bool any(void *ctx, const struct insn *insn)
{
	(void)ctx;
	(void)insn;
	return true;
}

/* The only instruction that can run just before @insn, or NULL. */
static const struct insn *sole_predecessor(struct code *code, const struct insn *insn)
{
	return code__each_source(code, insn->address, any, NULL) ? NULL : code__before(code, insn);
}

static const struct insn *flag_setter(struct code *code, const struct insn *branch)
{
	const struct insn *insn = code__before(code, branch);

	while (insn && !insn->sets_flags)
		insn = code__before(code, insn);
	return insn;
}

/* These two clear the overflow flag, which turns jo into "never" and jno into "always". */
static bool tests_for_zero(const struct insn *insn)
{
	return insn->op == OP_TEST ||
	       (insn->op == OP_CMP && insn->from.kind == ARGUMENT_IMMEDIATE && !insn->from.value);
}

static u8 zero_register(struct code *code, const struct site *site)
{
	const struct insn *read = code__at(code, site->guard.read);
	const struct insn *insn = code__at(code, site->address);
	bool tested = false;
	u8 reg;

	if (!read || read->op != OP_MOV || !argument__is_register(&read->to) || read->to.size < 4)
		return NO_REGISTER;
	reg = read->to.reg;
	while ((insn = sole_predecessor(code, insn)) && insn != read) {
		if (insn->writes & 1U << reg || insn__transfers(insn))
			return NO_REGISTER;
		if (!tested && insn->sets_flags) {
			if (insn->op != OP_TEST || insn->to.reg != reg || insn->from.reg != reg)
				return NO_REGISTER;
			tested = true;
		}
	}
	return insn && tested ? reg : NO_REGISTER;
}

static bool is_held(const struct argument *argument, u16 holders)
{
	return argument__is_register(argument) && holders & 1U << argument->reg;
}

/*
 * Where @insn leads when the hook is the gate, or 0 if that is not certain. A compiler may have
 * inlined tracemalloc's tracer behind a comparison, which the gate fails.
 */
static u64 next_address(struct code *code, const struct site *site, const struct insn *insn,
			u16 holders)
{
	const struct insn *setter;

	if (insn->op == OP_CALL || insn->op == OP_STOP)
		return 0;
	if (insn->op != OP_BRANCH)
		return insn->op == OP_JUMP ? insn__target(insn) : insn__end(insn);
	if (insn->address == site->address)
		return site->guard.taken ? insn__target(insn) : insn__end(insn);
	setter = flag_setter(code, insn);
	if (!setter || setter->op != OP_CMP ||
	    !(is_held(&setter->to, holders) || is_held(&setter->from, holders)))
		return 0;
	if (insn->condition == IF_NOT_EQUAL)
		return insn__target(insn);
	return insn->condition == IF_EQUAL ? insn__end(insn) : 0;
}

/* Whether the call goes through the very value that the guard tested, and not a second read. */
static bool calls_what_it_read(struct code *code, const struct site *site)
{
	const struct insn *insn = code__at(code, site->guard.read);
	u16 holders;

	if (!insn || insn->op != OP_MOV || !argument__is_register(&insn->to))
		return false;
	holders = 1U << insn->to.reg;
	for (int step = 0; step < MAX_PATH; step++) {
		bool copies;

		insn = code__at(code, next_address(code, site, insn, holders));
		if (!insn)
			return false;
		if (insn->address == site->guard.call)
			return is_held(&insn->to, holders);
		copies = insn->op == OP_MOV && argument__is_register(&insn->to) &&
			 is_held(&insn->from, holders);
		holders = (holders & ~insn->writes) | (copies ? 1U << insn->to.reg : 0);
	}
	return false;
}

/* Whether @insn ends in a 32-bit displacement that accounts for @operand. */
static bool ends_in_displacement(const struct planner *planner, const struct insn *insn,
				 const struct argument *operand)
{
	bool relative = operand->kind == ARGUMENT_IMMEDIATE || operand->reg == NO_REGISTER;
	const void *bytes =
		binary__bytes(planner->binary, insn__end(insn) - sizeof(s32), sizeof(s32));
	s32 displacement;

	if (insn->length <= sizeof(s32) || !bytes)
		return false;
	memcpy(&displacement, bytes, sizeof(displacement));
	return operand->value == displacement + (relative ? (s64)insn__end(insn) : 0);
}

static bool add_reference(struct planner *planner, const struct site *site)
{
	struct gate_plan *plan = planner->plan;
	const struct insn *insn =
		code__at(planner->code, plan->hook_is_flag ? site->guard.call : site->guard.read);
	const struct argument *operand;
	struct gate_reference *reference;
	u64 anchor, place;

	if (!insn || (!plan->hook_is_flag && !calls_what_it_read(planner->code, site)))
		return false;
	operand = plan->hook_is_flag ? &insn->to : &insn->from;
	anchor = plan->hook_is_flag ? insn__target(insn) ?: argument__address(operand) : plan->hook;
	if (!anchor || !ends_in_displacement(planner, insn, operand))
		return false;
	if (plan->references.count && anchor != plan->anchor)
		return false;
	plan->anchor = anchor;
	plan->anchor_is_pointer = operand->kind == ARGUMENT_MEMORY;
	place = insn__end(insn) - sizeof(s32);
	reference = code__checked(planner->code, table__get(&plan->references, &place));
	if (reference)
		reference->birth |= site->meaning.kind == SITE_BIRTH;
	return reference;
}

static bool callee_is_inlined(const struct gate_plan *plan)
{
	return plan->hook_is_flag && !plan->hook_callee;
}

static bool is_free_padding(const struct planner *planner, u64 address)
{
	const struct image *image = code__image(planner->code);
	const struct gate_branch *branch;

	table__for_each(&planner->plan->branches, branch)
		if (branch->pad == address)
			return false;
	for (u64 at = address; at < address + PAD_BYTES; at++)
		if (image__function(image, at) || at == planner->plan->trap)
			return false;
	return true;
}

/*
 * Room for a jump, between two functions. It can never be taken out again, since a thread may have
 * been stopped on it, so it is only for builds that leave no other way.
 */
static u64 find_pad(const struct planner *planner, const struct site *site)
{
	const struct image *image = code__image(planner->code);
	u64 next = site->address + SHORT_BRANCH;

	if (!callee_is_inlined(planner->plan) || site->guard.length != SHORT_BRANCH)
		return 0;
	for (size_t i = 0; i + 1 < image->function_count; i++) {
		u64 gap = image->functions[i].end;
		s64 distance = (s64)(gap - next);

		/* A longer gap may be code without unwind information. */
		if (distance == (int8_t)distance &&
		    image->functions[i + 1].start - gap < FUNCTION_ALIGNMENT &&
		    is_free_padding(planner, gap))
			return gap;
	}
	return 0;
}

static bool could_take_trampoline(const struct planner *planner, const struct site *site)
{
	struct code *code = planner->code;
	const struct insn *call = code__at(code, site->guard.call);
	u8 form = site->meaning.first.form;

	/* While it is being aimed the branch falls through, and only the callee tests the flag
	 * again. */
	if (!site->guard.taken && !planner->plan->hook_callee)
		return false;
	/* With no register to spare it pushes one, and a function that calls has no red zone. */
	return (site->guard.length == LONG_BRANCH || find_pad(planner, site)) &&
	       (form == OPERAND_REGISTER || form == OPERAND_MEMORY) &&
	       (zero_register(code, site) != NO_REGISTER || (call && call->op == OP_CALL));
}

/* A birth would count twice if its trampoline went on to a reference that leads to the gate. */
static bool takes_trampoline(const struct planner *planner, const struct sites *sites,
			     const struct site *site)
{
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *other = &sites->list[i];
		bool shares = planner->plan->hook_is_flag ? other->guard.call == site->guard.call
							  : other->guard.read == site->guard.read;

		if (other->meaning.kind == SITE_BIRTH && shares &&
		    (other == site || !callee_is_inlined(planner->plan)) &&
		    !could_take_trampoline(planner, other))
			return false;
	}
	return true;
}

static bool add_birth(struct planner *planner, const struct site *site, bool trampoline)
{
	const struct insn *insn = code__at(planner->code, site->address);
	const struct insn *setter;
	struct gate_branch *branch;

	if (!insn || insn->op != OP_BRANCH ||
	    (insn->length != SHORT_BRANCH && insn->length != LONG_BRANCH))
		return false;
	if (callee_is_inlined(planner->plan) &&
	    (!trampoline || planner->plan->branches.count == MAX_INLINED_SITES))
		return false;
	setter = flag_setter(planner->code, insn);
	if (!setter || !tests_for_zero(setter) || (!trampoline && !add_reference(planner, site)))
		return false;
	branch = code__checked(planner->code, table__get(&planner->plan->branches, &site->address));
	if (!branch)
		return false;
	branch->target = insn__target(insn);
	branch->pad = find_pad(planner, site);
	branch->length = insn->length;
	branch->taken = site->guard.taken;
	branch->trampoline = trampoline;
	branch->scratch = trampoline ? zero_register(planner->code, site) : NO_REGISTER;
	branch->object = site->meaning.first;
	return true;
}

/* A flipped branch calls it while tracemalloc is off, and the bootstrap borrows its first bytes. */
static int check_callee(struct planner *planner)
{
	const struct gate_plan *plan = planner->plan;
	const struct range *function =
		image__function(code__image(planner->code), plan->hook_callee);
	const struct insn *insn = code__at(planner->code, plan->hook_callee);
	u64 gil_check = binary__symbol(planner->binary, "PyGILState_Check");
	bool reads_flag = false;

	if (!plan->hook_callee)
		return 0;
	/* A debug build first asserts that it has the GIL. */
	for (int step = 0; insn && step < MAX_PROLOGUE; step++) {
		if (insn->op == OP_CALL ? code__callee(planner->code, insn) != gil_check
					: insn__transfers(insn) && reads_flag)
			break;
		reads_flag |= code__accessed(planner->code, insn) == plan->hook;
		insn = code__at(planner->code, insn__end(insn));
	}
	if (reads_flag && insn && insn->op == OP_BRANCH && function &&
	    function->end - plan->hook_callee >= CALLEE_JUMP_BYTES)
		return 0;
	return log_fail(
		-ENOTSUP,
		"cannot sample this build of Python: its tracemalloc hook is not safe to call while that is off" EXACT_HINT);
}

static int add_births(struct planner *planner, const struct sites *sites, bool trampolines)
{
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *site = &sites->list[i];

		if (site->meaning.kind != SITE_BIRTH)
			continue;
		if (!site->guard.length ||
		    !add_birth(planner, site,
			       trampolines && takes_trampoline(planner, sites, site)))
			return log_fail(
				-ENOTSUP,
				"cannot sample this build of Python: its code at %#llx makes objects in a way that cannot be redirected safely" EXACT_HINT,
				site->address);
	}
	return 0;
}

static bool shares_read_with_birth(const struct sites *sites, const struct site *death)
{
	for (size_t i = 0; i < sites->count; i++)
		if (sites->list[i].meaning.kind == SITE_BIRTH &&
		    sites->list[i].guard.read == death->guard.read)
			return true;
	return false;
}

/* They only add to a story, so one that cannot be redirected is left out. */
static void add_deaths(struct planner *planner, const struct sites *sites)
{
	for (size_t i = 0; !planner->plan->hook_is_flag && i < sites->count; i++) {
		const struct site *site = &sites->list[i];

		if (site->meaning.kind == SITE_DEATH && site->guard.length &&
		    !shares_read_with_birth(sites, site))
			add_reference(planner, site);
	}
}

/* Whether the function at most sets rax to a constant or a register, and returns. */
static bool is_trivial(const struct planner *planner, u64 address)
{
	for (const struct insn *insn; (insn = code__at(planner->code, address));
	     address = insn__end(insn)) {
		const u8 *byte = binary__bytes(planner->binary, address, 1);
		bool computes = insn->op == OP_LEA || insn->op == OP_XOR || insn->op == OP_MOV;

		if (byte && *byte == BYTE_RET)
			return true;
		if (insn->op != OP_NOP && (!computes || insn->writes != 1U << RAX ||
					   (insn->op != OP_LEA && insn__memory(insn))))
			return false;
	}
	return false;
}

/*
 * The kernel emulates a one-byte nop, and one that pads the gap before a trivial function is run by
 * nobody else. Failing that, any trivial function will do, at the price of a single step.
 */
static int find_trap(struct planner *planner)
{
	const struct image *image = code__image(planner->code);
	struct gate_plan *plan = planner->plan;

	for (size_t i = 0; i < image->function_count; i++) {
		struct range function = image->functions[i];
		const u8 *padding = binary__bytes(planner->binary, function.start - 1, 1);

		if (function.end - function.start > 16 || !padding || *padding != BYTE_NOP ||
		    image__function(image, function.start - 1) ||
		    !is_trivial(planner, function.start))
			continue;
		plan->trap = function.start - 1;
		return 0;
	}
	plan->trap = binary__symbol(planner->binary, "Py_GetCopyright");
	plan->trap_is_stepped = true;
	if (!is_trivial(planner, plan->trap))
		return log_fail(
			-ENOTSUP,
			"cannot sample this build of Python: it has no harmless place for a probe" EXACT_HINT);
	return 0;
}

/* Of the entry that ends the table of built-in functions, only the name is ever looked at. */
static u64 find_spare(const struct image *image, u64 method)
{
	while (image__word(image, method))
		method += sizeof(u64) + SPARE_BYTES;
	return method + sizeof(u64);
}

static void copy_addresses(struct planner *planner, const struct sites *sites)
{
	const struct image *image = code__image(planner->code);
	struct gate_plan *plan = planner->plan;

	plan->hook = sites->hook;
	plan->hook_callee = sites->hook_callee;
	plan->anchor = sites->hook;
	memcpy(plan->allocators, sites->allocators, sizeof(plan->allocators));
	plan->default_malloc =
		image__word(image, sites->allocators[DOMAIN_OBJECT] + ALLOCATOR_MALLOC);
	plan->id_function_slot = sites->id_method + METHOD_FUNCTION;
	plan->id_function = image__word(image, plan->id_function_slot);
	plan->spare = find_spare(image, sites->id_method);
	plan->text_start = image->text[0].range.start;
	plan->text_end = image->text[image->text_count - 1].range.end;
}

int gate_plan__new(const struct binary *binary, const struct py_layout *layout,
		   const struct sites *sites, struct gate_plan **plan)
{
	struct planner planner = { .plan = calloc(1, sizeof(**plan)), .binary = binary };
	int err = planner.plan ? code__open(binary, &planner.code) : -ENOMEM;

	if (err) {
		log_fail(err, "cannot read the interpreter's code: %s", strerror(-err));
		goto out;
	}
	planner.plan->branches = TABLE_OF(struct gate_branch, address);
	planner.plan->references = TABLE_OF(struct gate_reference, displacement);
	planner.plan->hook_is_flag = layout->minor < 13;
	copy_addresses(&planner, sites);
	/* A trampoline counts in one place for all threads, which only a GIL makes sound. */
	err = check_callee(&planner) ?: find_trap(&planner) ?: add_births(&planner, sites, !layout->free_threaded);
	add_deaths(&planner, sites);
out:
	code__close(planner.code);
	if (err)
		gate_plan__free(planner.plan);
	else
		*plan = planner.plan;
	return err;
}

void gate_plan__free(struct gate_plan *plan)
{
	if (!plan)
		return;
	table__clear(&plan->branches);
	table__clear(&plan->references);
	free(plan);
}
