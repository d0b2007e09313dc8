// SPDX-License-Identifier: BSD-2-Clause
#include "sites/x86_flow.h"

#define MAX_STEPS 1500

/* The value sought is what a register or stack slot holds just after @insn, plus @addend. */
struct trail {
	struct trail_key {
		const struct insn *insn;
		s32 slot;
		u16 reg; /* or the slot's base */
		u16 in_slot;
	} key;
	u64 addend;
};

struct search {
	struct code *code;
	struct table trails;
	struct trail next;
	bool has_predecessor;
	bool lost;
};

static bool add_predecessor(void *ctx, const struct insn *insn)
{
	struct search *search = ctx;
	struct trail *trail;

	search->has_predecessor = true;
	search->next.key.insn = insn;
	trail = code__checked(search->code, table__get(&search->trails, &search->next.key));
	if (trail)
		trail->addend = search->next.addend;
	return false;
}

/* An argument's origin is the callers' affair; going into all of them would decode too much. */
static bool add_jump(void *ctx, const struct insn *insn)
{
	return insn->op != OP_CALL && add_predecessor(ctx, insn);
}

static void go_back(struct search *search, struct trail trail)
{
	const struct insn *insn = trail.key.insn, *before = code__before(search->code, insn);
	bool at_start = image__starts_function(code__image(search->code), insn->address);

	search->next = trail;
	search->has_predecessor = false;
	if (before)
		add_predecessor(search, before);
	if (!at_start || !code__is_called(search->code, insn->address))
		code__each_source(search->code, insn->address, add_jump, search);
	/* Only a computed jump leads here, unless this is padding. */
	if (!search->has_predecessor && !at_start && insn->op != OP_NOP)
		search->lost = true;
}

static bool is_stack_slot(const struct argument *argument)
{
	return argument__is_plain(argument) && argument->size == 8 &&
	       (argument->reg == RSP || (argument->reg == RBP && argument->value < 0));
}

static bool sets(const struct insn *insn, const struct trail_key *key)
{
	if (key->in_slot)
		return insn->stores && is_stack_slot(&insn->to) && insn->to.reg == key->reg &&
		       insn->to.value == key->slot;
	/* The compiler may know that a callee spares a register, so only its result counts. */
	return insn->op == OP_CALL ? key->reg == RAX : insn->writes >> key->reg & 1;
}

/* Moves @trail to where its instruction copied the value from. False if it computed the value. */
static bool follow_copy(struct trail *trail)
{
	const struct insn *insn = trail->key.insn;
	const struct argument *from = &insn->from;
	bool from_slot = insn->op == OP_MOV && is_stack_slot(from);

	if (insn->op == OP_LEA && argument__is_plain(from) && from->reg != NO_REGISTER)
		trail->addend += from->value;
	else if (insn->op != OP_MOV || !(from_slot || argument__is_register(from)))
		return false;
	trail->key.reg = from->reg;
	trail->key.in_slot = from_slot;
	trail->key.slot = from_slot ? (s32)from->value : 0;
	return true;
}

static bool sets_constant(const struct code *code, const struct insn *insn, u64 *value)
{
	*value = code__constant(code, insn);
	return *value || insn__zeroes(insn) ||
	       (insn->op == OP_MOV && insn->from.kind == ARGUMENT_IMMEDIATE);
}

enum origin code__origin(struct code *code, const struct insn *insn, u8 reg, u64 *value)
{
	struct search search = { .code = code, .trails = TABLE_OF(struct trail, key) };
	bool found = false;
	u64 constant;

	go_back(&search, (struct trail){ .key = { .insn = insn, .reg = reg } });
	for (u32 i = 0; !found && i < search.trails.count; i++) {
		struct trail trail = *(struct trail *)table__at(&search.trails, i);

		if (i == MAX_STEPS) {
			search.lost = true;
			break;
		}
		if (!sets(trail.key.insn, &trail.key) || follow_copy(&trail)) {
			go_back(&search, trail);
		} else if (sets_constant(code, trail.key.insn, &constant) &&
			   (!*value || *value == constant + trail.addend)) {
			*value = constant + trail.addend;
			found = true;
		}
	}
	table__clear(&search.trails);
	if (found)
		return ORIGIN_CONSTANT;
	return search.lost ? ORIGIN_UNKNOWN : ORIGIN_OTHER;
}

u64 code__accessed(struct code *code, const struct insn *insn)
{
	const struct argument *memory = insn__memory(insn);
	u64 base = 0;

	if (!argument__is_plain(memory) || memory->reg == RSP)
		return 0;
	if (memory->reg != NO_REGISTER &&
	    (code__origin(code, insn, memory->reg, &base) != ORIGIN_CONSTANT || !base))
		return 0;
	return base + memory->value;
}
