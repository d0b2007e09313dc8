// SPDX-License-Identifier: BSD-2-Clause
#include "sites/x86_decode.h"

#include <capstone.h>
#include <errno.h>
#include <stdlib.h>

struct decoder {
	csh handle;
	cs_insn *scratch;
};

#define LEGACY(name, low)                                                 \
	[X86_REG_R##name] = R##name + 1, [X86_REG_E##name] = R##name + 1, \
	[X86_REG_##name] = R##name + 1, [X86_REG_##low] = R##name + 1
#define NUMBERED(name)                                                   \
	[X86_REG_##name] = (name) + 1, [X86_REG_##name##D] = (name) + 1, \
	[X86_REG_##name##W] = (name) + 1, [X86_REG_##name##B] = (name) + 1

/* One more than the register that each of capstone's is part of. */
static const u8 whole_registers[X86_REG_ENDING] = {
	LEGACY(AX, AL),		LEGACY(CX, CL),		LEGACY(DX, DL),
	LEGACY(BX, BL),		LEGACY(SP, SPL),	LEGACY(BP, BPL),
	LEGACY(SI, SIL),	LEGACY(DI, DIL),	NUMBERED(R8),
	NUMBERED(R9),		NUMBERED(R10),		NUMBERED(R11),
	NUMBERED(R12),		NUMBERED(R13),		NUMBERED(R14),
	NUMBERED(R15),		[X86_REG_AH] = RAX + 1, [X86_REG_CH] = RCX + 1,
	[X86_REG_DH] = RDX + 1, [X86_REG_BH] = RBX + 1,
};

static const u8 opcodes[X86_INS_ENDING] = {
	[X86_INS_NOP] = OP_NOP,	   [X86_INS_ENDBR64] = OP_NOP,	 [X86_INS_MOV] = OP_MOV,
	[X86_INS_MOVABS] = OP_MOV, [X86_INS_MOVSXD] = OP_MOV,	 [X86_INS_MOVZX] = OP_MOV,
	[X86_INS_LEA] = OP_LEA,	   [X86_INS_ADD] = OP_ADD,	 [X86_INS_SUB] = OP_SUB,
	[X86_INS_XOR] = OP_XOR,	   [X86_INS_XCHG] = OP_EXCHANGE, [X86_INS_CMP] = OP_CMP,
	[X86_INS_TEST] = OP_TEST,  [X86_INS_PUSH] = OP_PUSH,	 [X86_INS_POP] = OP_POP,
	[X86_INS_CALL] = OP_CALL,  [X86_INS_JMP] = OP_JUMP,	 [X86_INS_RET] = OP_STOP,
	[X86_INS_UD2] = OP_STOP,   [X86_INS_HLT] = OP_STOP,	 [X86_INS_INT3] = OP_STOP,
};

static const u8 conditions[X86_INS_ENDING] = {
	[X86_INS_JE] = IF_EQUAL,
	[X86_INS_JNE] = IF_NOT_EQUAL,
	[X86_INS_JS] = IF_SIGN,
	[X86_INS_JNS] = IF_NOT_SIGN,
};

int decoder__open(struct decoder **result)
{
	struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (decoder && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK &&
	    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		decoder->scratch = cs_malloc(decoder->handle);
	if (!decoder || !decoder->scratch) {
		decoder__close(decoder);
		return -ENOMEM;
	}
	*result = decoder;
	return 0;
}

void decoder__close(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->scratch)
		cs_free(decoder->scratch, 1);
	if (decoder->handle)
		cs_close(&decoder->handle);
	free(decoder);
}

static u16 register_bit(unsigned int reg)
{
	return reg < X86_REG_ENDING && whole_registers[reg] ? 1U << (whole_registers[reg] - 1) : 0;
}

static u8 register_number(unsigned int reg)
{
	if (reg == X86_REG_INVALID || reg == X86_REG_RIP)
		return NO_REGISTER;
	if (!register_bit(reg) || reg == X86_REG_AH || reg == X86_REG_BH || reg == X86_REG_CH ||
	    reg == X86_REG_DH)
		return OTHER_REGISTER;
	return whole_registers[reg] - 1;
}

static struct argument convert(const cs_x86_op *operand, u64 end)
{
	struct argument argument = { .size = operand->size, .index = NO_REGISTER };

	if (operand->type == X86_OP_REG) {
		argument.kind = ARGUMENT_REGISTER;
		argument.reg = register_number(operand->reg);
	} else if (operand->type == X86_OP_IMM) {
		argument.kind = ARGUMENT_IMMEDIATE;
		argument.value = operand->imm;
	} else if (operand->type == X86_OP_MEM) {
		argument.kind = ARGUMENT_MEMORY;
		argument.reg = register_number(operand->mem.base);
		argument.index = register_number(operand->mem.index);
		argument.scale = operand->mem.scale;
		argument.thread_local = operand->mem.segment == X86_REG_FS;
		argument.value = operand->mem.disp + (operand->mem.base == X86_REG_RIP ? end : 0);
	}
	return argument;
}

/* Capstone's access marks have gaps, so a first operand is written unless it is known not to be. */
static void note_effects(const cs_insn *decoded, struct insn *insn)
{
	const cs_detail *detail = decoded->detail;
	bool writes_first = !insn__transfers(insn) && insn->op != OP_CMP && insn->op != OP_TEST &&
			    insn->op != OP_PUSH && insn->op != OP_NOP && decoded->id != X86_INS_BT;

	for (int i = 0; i < detail->regs_write_count; i++) {
		insn->writes |= register_bit(detail->regs_write[i]);
		insn->sets_flags |= detail->regs_write[i] == X86_REG_EFLAGS;
	}
	for (int i = 0; i < detail->x86.op_count; i++) {
		const cs_x86_op *operand = &detail->x86.operands[i];

		if (operand->type == X86_OP_REG &&
		    (i ? operand->access & CS_AC_WRITE : writes_first))
			insn->writes |= register_bit(operand->reg);
	}
	if (decoded->id == X86_INS_CMPXCHG)
		insn->writes |= 1U << RAX;
	insn->sets_flags |= decoded->id == X86_INS_CMPXCHG || decoded->id == X86_INS_XADD;
	if (insn->op == OP_CALL)
		insn->writes = 0;
	insn->stores = writes_first && insn->to.kind == ARGUMENT_MEMORY;
}

static bool is_branch(const u8 *opcode)
{
	return (opcode[0] & 0xf0) == 0x70 || (opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80);
}

/* Without a prefix, as the kernel refuses some and steps others. */
static bool is_emulated(const u8 *bytes, const struct insn *insn)
{
	if (insn->op == OP_PUSH)
		return insn->to.kind == ARGUMENT_REGISTER &&
		       (bytes[insn->length - 1] & 0xf8) == 0x50 &&
		       (insn->length == 1 || (insn->length == 2 && bytes[0] == 0x41));
	if (insn->op == OP_JUMP)
		return bytes[0] == 0xe9 || bytes[0] == 0xeb;
	return insn->op == OP_BRANCH && is_branch(bytes);
}

bool decoder__decode(struct decoder *decoder, const u8 *bytes, size_t size, u64 address,
		     struct insn *insn)
{
	const cs_insn *decoded = decoder->scratch;
	const cs_x86 *x86 = &decoded->detail->x86;
	const u8 *cursor = bytes;
	uint64_t end = address;

	if (!cs_disasm_iter(decoder->handle, &cursor, &size, &end, decoder->scratch) ||
	    decoded->id >= X86_INS_ENDING)
		return false;
	*insn = (struct insn){
		.address = address,
		.length = decoded->size,
		.op = opcodes[decoded->id],
		.condition = conditions[decoded->id],
	};
	if (insn->op == OP_OTHER && cs_insn_group(decoder->handle, decoded, X86_GRP_JUMP))
		insn->op = OP_BRANCH;
	if (x86->op_count > 0)
		insn->to = convert(&x86->operands[0], end);
	if (x86->op_count > 1)
		insn->from = convert(&x86->operands[1], end);
	note_effects(decoded, insn);
	insn->emulated = is_emulated(bytes, insn);
	return true;
}
