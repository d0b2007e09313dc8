// SPDX-License-Identifier: BSD-2-Clause
#include "gate/x86_trampoline.h"

#include <string.h>

#include "sites/x86_decode.h"

#define RED_ZONE 128
#define REX 0x40
#define REX_W 0x48
#define OPCODE_LOAD 0x8b
#define OPCODE_LEA 0x8d

/* clang-format off */
#define BYTES(...) (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ })
#define JMP		BYTES(0xe9)
#define JNE		BYTES(0x0f, 0x85)
#define JS		BYTES(0x0f, 0x88)
#define CALL		BYTES(0xe8)
#define DECQ		BYTES(REX_W, 0xff, 0x0d)
#define SET_EQUAL	BYTES(0x39, 0xc0)
#define PUSHF		BYTES(0x9c)
#define POPF		BYTES(0x9d)
#define PUSH_RDI	BYTES(0x57)
#define POP_RDI		BYTES(0x5f)
#define PUSH_VOLATILES	BYTES(0x50, 0x51, 0x52, 0x56, 0x57, 0x41, 0x50, 0x41, 0x51, 0x41, 0x52, 0x41, 0x53)
#define POP_VOLATILES	BYTES(0x41, 0x5b, 0x41, 0x5a, 0x41, 0x59, 0x41, 0x58, 0x5f, 0x5e, 0x5a, 0x59, 0x58)
#define SKIP_RED_ZONE	BYTES(REX_W, OPCODE_LEA, 0x64, 0x24, 0x80)
#define UNSKIP_RED_ZONE	BYTES(REX_W, OPCODE_LEA, 0xa4, 0x24, RED_ZONE, 0, 0, 0)
/* clang-format on */

struct emitter {
	u8 *bytes;
	u64 address;
};

struct trampoline {
	struct emitter hot;
	struct emitter cold;
	const struct gate_branch *branch;
	u64 resume;
	u64 hook_path;
	u64 base;
	u64 slow_path;
};

static void emit(struct emitter *out, const void *bytes, size_t size)
{
	memcpy(out->bytes, bytes, size);
	out->bytes += size;
	out->address += size;
}

/* An instruction that ends in a displacement from its own end. */
static void emit_relative(struct emitter *out, const u8 *head, size_t size, u64 target)
{
	s32 displacement = (s32)(target - (out->address + size + sizeof(displacement)));

	emit(out, head, size);
	emit(out, &displacement, sizeof(displacement));
}

/* Puts the object in @reg, now that the stack has grown by @pushed. */
static void emit_load(struct emitter *out, u8 reg, const struct operand *object, s32 pushed)
{
	u8 rex = REX_W | reg >> 3 << 2 | object->reg >> 3;
	u8 opcode = object->form == OPERAND_MEMORY ? OPCODE_LOAD : OPCODE_LEA;
	s32 offset = object->offset + (object->reg == RSP ? pushed : 0);

	if (object->form == OPERAND_REGISTER && !offset) {
		emit(out, BYTES(rex, OPCODE_LOAD, 0xc0 | (reg & 7) << 3 | (object->reg & 7)));
		return;
	}
	emit(out, BYTES(rex, opcode, 0x84 | (reg & 7) << 3, 0x20 | (object->reg & 7)));
	emit(out, &offset, sizeof(offset));
}

/* Turns the address in @reg into that of its byte of the filter. */
static void emit_filter_address(struct emitter *out, u8 reg, u64 base)
{
	u8 rex = REX | reg >> 3;

	emit(out, BYTES(rex, 0xc1, 0xe0 | (reg & 7), 32 - GATE_FILTER_BITS - GATE_GRAIN_BITS));
	emit(out, BYTES(rex, 0xc1, 0xe8 | (reg & 7), 32 - GATE_FILTER_BITS));
	emit_relative(out, BYTES(REX_W | reg >> 3 << 2, 0x03, 0x05 | (reg & 7) << 3),
		      base + GATE_STATE + STATE_FILTER);
}

static void emit_compare_byte(struct emitter *out, u8 reg)
{
	emit(out, BYTES(REX | reg >> 3, 0x80, 0x7c, 0x20 | (reg & 7), 0, 0));
}

static void emit_zero(struct emitter *out, u8 reg)
{
	emit(out, BYTES(REX | reg >> 3 << 2 | reg >> 3, 0x31, 0xc0 | (reg & 7) << 3 | (reg & 7)));
}

static void emit_count(struct emitter *out, u64 base)
{
	emit_relative(out, DECQ, base + GATE_LANES + LANE_COUNTDOWN);
}

/* A tracer of the target's own is set: count the birth, then let it have its turn. */
static void emit_hooked_path(struct trampoline *t)
{
	emit_relative(&t->hot, JNE, t->cold.address);
	emit(&t->cold, SKIP_RED_ZONE);
	emit(&t->cold, PUSHF);
	emit(&t->cold, PUSH_RDI);
	emit_load(&t->cold, RDI, &t->branch->object, RED_ZONE + 2 * sizeof(u64));
	emit_count(&t->cold, t->base);
	emit_relative(&t->cold, CALL, t->slow_path);
	emit(&t->cold, POP_RDI);
	emit(&t->cold, POPF);
	emit(&t->cold, UNSKIP_RED_ZONE);
	emit_relative(&t->cold, JMP, t->hook_path);
}

static void emit_slow_call(struct trampoline *t)
{
	emit(&t->cold, SKIP_RED_ZONE);
	emit(&t->cold, PUSH_RDI);
	emit_load(&t->cold, RDI, &t->branch->object, RED_ZONE + sizeof(u64));
	emit_relative(&t->cold, CALL, t->slow_path);
	emit(&t->cold, POP_RDI);
	emit(&t->cold, UNSKIP_RED_ZONE);
}

/* Zeroing the scratch register restores both it and the flags. */
static void emit_with_scratch(struct trampoline *t)
{
	u8 scratch = t->branch->scratch;
	u64 done;

	emit_load(&t->hot, scratch, &t->branch->object, 0);
	emit_filter_address(&t->hot, scratch, t->base);
	emit_count(&t->hot, t->base);
	emit_relative(&t->hot, JS, t->cold.address);
	emit_compare_byte(&t->hot, scratch);
	emit_relative(&t->hot, JNE, t->cold.address);
	done = t->hot.address;
	emit_zero(&t->hot, scratch);
	emit_relative(&t->hot, JMP, t->resume);

	emit_slow_call(t);
	emit_relative(&t->cold, JMP, done);
}

static void emit_without_scratch(struct trampoline *t)
{
	emit_count(&t->hot, t->base);
	emit_relative(&t->hot, JS, t->cold.address);
	emit(&t->hot, PUSH_RDI);
	emit_load(&t->hot, RDI, &t->branch->object, sizeof(u64));
	emit_filter_address(&t->hot, RDI, t->base);
	emit_compare_byte(&t->hot, RDI);
	emit(&t->hot, POP_RDI);
	emit_relative(&t->hot, JNE, t->cold.address);
	emit_relative(&t->hot, JMP, t->resume);

	emit_slow_call(t);
	emit(&t->cold, SET_EQUAL);
	emit_relative(&t->cold, JMP, t->resume);
}

size_t write_trampolines(const struct gate_plan *plan, u64 bias, u64 base, u64 slow_path, u8 *out)
{
	u32 count = plan->branches.count;

	for (u32 i = 0; i < count; i++) {
		const struct gate_branch *branch = table__at(&plan->branches, i);
		size_t cold = (size_t)count * TRAMPOLINE_SIZE + (size_t)i * TRAMPOLINE_COLD_SIZE;
		u64 next = branch->address + branch->length;
		struct trampoline t = {
			.hot = { out + (size_t)i * TRAMPOLINE_SIZE, trampoline_address(base, i) },
			.cold = { out + cold, trampoline_address(base, 0) + cold },
			.branch = branch,
			.resume = bias + (branch->taken ? next : branch->target),
			.hook_path = bias + (branch->taken ? branch->target : next),
			.base = base,
			.slow_path = slow_path,
		};

		if (!branch->trampoline)
			continue;
		emit_hooked_path(&t);
		if (branch->scratch == NO_REGISTER)
			emit_without_scratch(&t);
		else
			emit_with_scratch(&t);
	}
	return (size_t)count * (TRAMPOLINE_SIZE + TRAMPOLINE_COLD_SIZE);
}

void write_detours(const struct gate_plan *plan, u64 bias, u64 address, u64 function, u8 *out)
{
	for (u32 i = 0; i < plan->branches.count; i++) {
		const struct gate_branch *branch = table__at(&plan->branches, i);
		size_t offset = (size_t)i * DETOUR_SIZE;
		struct emitter detour = { out + offset, address + offset };

		emit_relative(&detour, JNE, bias + branch->target);
		emit(&detour, SKIP_RED_ZONE);
		emit(&detour, PUSH_VOLATILES);
		emit_relative(&detour, CALL, function);
		emit(&detour, POP_VOLATILES);
		emit(&detour, UNSKIP_RED_ZONE);
		emit(&detour, SET_EQUAL);
		emit_relative(&detour, JMP, bias + branch->address + branch->length);
	}
}
