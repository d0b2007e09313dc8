// SPDX-License-Identifier: BSD-2-Clause
#include "sites/x86_flow.h"

#define CALLEE_SAVED \
	(1U << RBX | 1U << RSP | 1U << RBP | 1U << R12 | 1U << R13 | 1U << R14 | 1U << R15)

static const struct value unknown;

static struct value constant(u64 number)
{
	return (struct value){ .form = VALUE_CONSTANT, .offset = number };
}

static struct value plus(struct value value, u64 addend)
{
	if (addend && value.form != VALUE_CONSTANT && value.form != VALUE_REGISTER)
		return unknown;
	value.offset += addend;
	return value;
}

static struct value sum(struct value a, struct value b)
{
	if (a.form == VALUE_CONSTANT)
		return plus(b, a.offset);
	return b.form == VALUE_CONSTANT ? plus(a, b.offset) : unknown;
}

static struct value narrowed(struct value value, u8 size)
{
	if (size == 8 || value.form == VALUE_GLOBAL)
		return value;
	return size == 4 && value.form == VALUE_CONSTANT ? constant((u32)value.offset) : unknown;
}

struct operand value__operand(struct value value)
{
	if (value.form == VALUE_GLOBAL || (s64)value.offset != (s32)value.offset)
		return (struct operand){ 0 };
	return (struct operand){ .form = value.form,
				 .reg = value.reg,
				 .offset = (s32)value.offset };
}

void machine__start(struct machine *machine)
{
	*machine = (struct machine){ 0 };
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		machine->registers[reg] = (struct value){ .form = VALUE_REGISTER, .reg = reg };
}

struct value machine__address(const struct machine *machine, const struct argument *memory)
{
	struct value address = constant(memory->value);

	if (memory->thread_local || memory->reg == OTHER_REGISTER ||
	    memory->index == OTHER_REGISTER)
		return unknown;
	if (memory->reg != NO_REGISTER)
		address = sum(address, machine->registers[memory->reg]);
	if (memory->index == NO_REGISTER)
		return address;
	return memory->scale == 1 ? sum(address, machine->registers[memory->index]) : unknown;
}

static struct value load(const struct machine *machine, const struct code *code,
			 struct value address)
{
	for (u32 i = 0; i < machine->slot_count; i++)
		if (value__equals(machine->slots[i].address, address))
			return machine->slots[i].content;
	if (address.form == VALUE_CONSTANT) {
		u64 fixed = image__fixed_word(code__image(code), address.offset);

		return fixed ? constant(fixed) : (struct value){ VALUE_GLOBAL, 0, address.offset };
	}
	if (address.form != VALUE_REGISTER || machine->memory_changed)
		return unknown;
	return (struct value){ VALUE_MEMORY, address.reg, address.offset };
}

static void store(struct machine *machine, struct value address, struct value content)
{
	u32 i = 0;

	if (address.form != VALUE_REGISTER)
		return;
	while (i < machine->slot_count && !value__equals(machine->slots[i].address, address))
		i++;
	if (i == MACHINE_SLOTS) {
		machine->memory_changed = true;
		return;
	}
	machine->slot_count += i == machine->slot_count;
	machine->slots[i].address = address;
	machine->slots[i].content = content;
}

struct value machine__read(const struct machine *machine, const struct code *code,
			   const struct argument *argument)
{
	if (argument->kind == ARGUMENT_IMMEDIATE)
		return constant(argument->value);
	if (argument->kind == ARGUMENT_MEMORY)
		return narrowed(load(machine, code, machine__address(machine, argument)),
				argument->size);
	if (!argument__is_register(argument))
		return unknown;
	return narrowed(machine->registers[argument->reg], argument->size);
}

static struct value result_of(const struct machine *machine, const struct code *code,
			      const struct insn *insn)
{
	struct value to = machine__read(machine, code, &insn->to);
	struct value from = machine__read(machine, code, &insn->from);

	switch (insn->op) {
	case OP_MOV:
	case OP_EXCHANGE:
		return from;
	case OP_LEA:
		return machine__address(machine, &insn->from);
	case OP_ADD:
		return sum(to, from);
	case OP_SUB:
		return from.form == VALUE_CONSTANT ? plus(to, -from.offset) : unknown;
	case OP_XOR:
		return insn__zeroes(insn) ? constant(0) : unknown;
	case OP_POP:
		return load(machine, code, machine->registers[RSP]);
	default:
		return unknown;
	}
}

static void set_flags(struct machine *machine, const struct code *code, const struct insn *insn)
{
	machine->compared[0] = machine->compared[1] = unknown;
	if (insn->op != OP_CMP && insn->op != OP_TEST)
		return;
	machine->compared[0] = machine__read(machine, code, &insn->to);
	machine->compared[1] = machine__read(machine, code, &insn->from);
}

void machine__step(struct machine *machine, const struct code *code, const struct insn *insn)
{
	struct value result = narrowed(result_of(machine, code, insn), insn->to.size);
	struct value replaced = machine__read(machine, code, &insn->to);
	struct value stack = machine->registers[RSP];
	u16 written = insn->op == OP_CALL ? (u16)~CALLEE_SAVED : insn->writes;

	if (insn->sets_flags || insn->op == OP_CALL)
		set_flags(machine, code, insn);
	if (insn->stores)
		store(machine, machine__address(machine, &insn->to), result);
	if (insn->op == OP_PUSH)
		store(machine, plus(stack, -8), replaced);
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		if (written >> reg & 1)
			machine->registers[reg] = unknown;
	if (insn->op == OP_EXCHANGE && argument__is_register(&insn->from))
		machine->registers[insn->from.reg] = replaced;
	if (insn->op == OP_PUSH || insn->op == OP_POP)
		machine->registers[RSP] = plus(stack, insn->op == OP_PUSH ? -8 : 8);
	if (argument__is_register(&insn->to) && insn->writes >> insn->to.reg & 1 &&
	    insn->op != OP_PUSH)
		machine->registers[insn->to.reg] = result;
}

bool machine__holds(const struct machine *machine, struct value value)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		if (value__equals(machine->registers[reg], value))
			return true;
	for (u32 i = 0; i < machine->slot_count; i++)
		if (value__equals(machine->slots[i].content, value))
			return true;
	return value__equals(machine->compared[0], value) ||
	       value__equals(machine->compared[1], value);
}

static struct value in_register(const struct machine *machine, struct value value)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		struct value held = machine->registers[reg];

		if (value__equals(held, value) ||
		    (value.form == VALUE_REGISTER && held.form == value.form &&
		     held.reg == value.reg))
			return (struct value){ VALUE_REGISTER, reg, value.offset - held.offset };
	}
	return unknown;
}

struct operand machine__locate(const struct machine *machine, struct value value)
{
	struct value place = value.form == VALUE_CONSTANT ? value : in_register(machine, value);

	for (u32 i = 0; place.form == VALUE_UNKNOWN && i < machine->slot_count; i++) {
		if (!value__equals(machine->slots[i].content, value))
			continue;
		place = in_register(machine, machine->slots[i].address);
		if (place.form != VALUE_UNKNOWN)
			place.form = VALUE_MEMORY;
	}
	return value__operand(place);
}
