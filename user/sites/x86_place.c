// SPDX-License-Identifier: BSD-2-Clause
/* Choosing the instruction to probe. */
#include "sites/finder.h"

#define MAX_DISTANCE 32
#define HEADER_SIZE 16

struct site site_at_guard(const struct hook_use *use, struct site_meaning meaning)
{
	return (struct site){
		.address = use->at.guard->address,
		.meaning = meaning,
		.guard = {
			.read = use->at.read->address,
			.read_length = use->at.read->length,
			.length = use->at.guard->length,
			.target = insn__target(use->at.guard),
			.taken = use->taken,
			.call = use->at.call ? use->at.call->address : 0,
			.call_length = use->at.call ? use->at.call->length : 0,
		},
	};
}

static bool stop(void *ctx, const struct insn *insn)
{
	(void)ctx;
	(void)insn;
	return true;
}

static bool is_jump_target(struct code *code, const struct insn *insn)
{
	return code__each_source(code, insn->address, stop, NULL);
}

static bool relocate(const struct machine *machine, struct operand *operand)
{
	struct value value = { operand->form, operand->reg, (u64)(s64)operand->offset };

	if (operand->form == OPERAND_UNKNOWN)
		return true;
	*operand = machine__locate(machine, value);
	return operand->form != OPERAND_UNKNOWN;
}

/* A destructor that starts by unlinking its object from the collector leaves the header alone. */
static bool may_change_header(const struct machine *machine, const struct insn *insn,
			      struct operand object)
{
	struct value base;

	if (!insn->stores || insn->to.reg >= REGISTER_COUNT)
		return false;
	base = machine->registers[insn->to.reg];
	return base.form == VALUE_REGISTER && base.reg == object.reg &&
	       base.offset + insn->to.value < HEADER_SIZE;
}

enum strictness {
	FROM_ENTRY, /* no path may join after the start, and the header must be as it was */
	ONE_PATH,   /* no path may join at all */
	ANY_PATH,
};

static bool settle(struct code *code, struct machine *machine, u64 start,
		   enum strictness strictness, struct site *site)
{
	const struct insn *insn = code__at(code, start);
	struct site result = *site;

	for (int i = 0; insn && i < MAX_DISTANCE; i++, insn = code__at(code, insn__end(insn))) {
		if ((strictness == ONE_PATH || (strictness == FROM_ENTRY && i)) &&
		    is_jump_target(code, insn))
			return false;
		if (insn->emulated) {
			result.address = insn->address;
			if (!relocate(machine, &result.meaning.first) ||
			    !relocate(machine, &result.meaning.second))
				return false;
			*site = result;
			return true;
		}
		if (insn__transfers(insn) || insn->op == OP_STOP ||
		    (strictness == FROM_ENTRY &&
		     may_change_header(machine, insn, site->meaning.first)))
			return false;
		machine__step(machine, code, insn);
	}
	return false;
}

bool site_near(struct code *code, u64 start, struct site *site)
{
	struct machine machine;

	machine__start(&machine);
	return settle(code, &machine, start, FROM_ENTRY, site);
}

bool site_after(struct code *code, u64 start, struct site *site)
{
	struct machine machine;

	machine__start(&machine);
	return settle(code, &machine, start, ANY_PATH, site);
}

/* Restates @operand, a register at the end of a path, in terms of its start. */
static bool trace_back(const struct machine *machine, struct operand *operand)
{
	if (operand->form != OPERAND_REGISTER)
		return true;
	*operand = value__operand(machine->registers[operand->reg]);
	return operand->form != OPERAND_UNKNOWN;
}

/* The one instruction that can run just before @insn, or NULL. */
static const struct insn *only_way_to(struct code *code, const struct insn *insn)
{
	const struct insn *before = code__before(code, insn);

	return before && before->op != OP_CALL && !is_jump_target(code, insn) ? before : NULL;
}

/* The allocators turn away a size that is negative as a signed number. That all but never happens.
 */
static bool is_size_check(const struct insn *branch, const struct machine *machine,
			  struct site_meaning meaning)
{
	const struct insn *test = branch - 1;
	u8 size = meaning.second.form == OPERAND_REGISTER ? meaning.second.reg : meaning.first.reg;

	return branch->condition == IF_SIGN && test->op == OP_TEST &&
	       argument__is_register(&test->to) &&
	       machine->registers[size].form == VALUE_REGISTER &&
	       machine->registers[size].reg == test->to.reg;
}

struct site site_for_call(struct code *code, const struct insn *call, struct site_meaning meaning,
			  bool may_follow)
{
	struct site site = { .meaning = meaning };
	const struct insn *start = call, *before;
	struct machine machine;

	while (!start->emulated && call - start < MAX_DISTANCE &&
	       (before = only_way_to(code, start)))
		start = before;
	machine__start(&machine);
	for (const struct insn *insn = start; insn < call; insn++)
		machine__step(&machine, code, insn);
	if (trace_back(&machine, &site.meaning.first) &&
	    trace_back(&machine, &site.meaning.second)) {
		site.address = start->address;
		if (start->emulated &&
		    (start->op == OP_PUSH ||
		     (code__before(code, start) && is_size_check(start, &machine, meaning))))
			return site;
		machine__step(&machine, code, call);
		if (call->op == OP_CALL && may_follow &&
		    settle(code, &machine, insn__end(call), ONE_PATH, &site))
			return site;
	}
	return (struct site){ .address = call->address, .meaning = meaning };
}
