// SPDX-License-Identifier: BSD-2-Clause
#include "gate/x86_patch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "gate/x86_trampoline.h"

#define PAGE_MASK (~0xfffULL)
#define BREAKPOINT 0xcc
#define JMP 0xe9
#define RET 0xc3
#define CONDITION_BITS 0x0f
#define NEVER 0x00  /* jo, after a test for zero */
#define ALWAYS 0x01 /* jno */
#define LONG_BRANCH 6
#define FILE_HEAD_BYTES 512 /* the ELF header and the first program headers */
#define PLACE_BYTES 8

struct far_jump {
	u8 opcode[6];
	u64 target;
} __attribute__((packed));

enum goal {
	GOAL_ORIGINAL,
	GOAL_DIVERTED,
	GOAL_CONNECTED,
};

/* A branch or a reference: its bytes as they are, and as they should be. */
struct place {
	u64 address;
	const u8 *original;
	u8 now[PLACE_BYTES];
	u8 wanted[PLACE_BYTES];
	u8 length;
	u64 pad;
	u8 pad_jump[PAD_BYTES];
	bool is_branch;
};

static struct far_jump far_jump_to(u64 target)
{
	return (struct far_jump){ { 0xff, 0x25 }, target };
}

static int write_at(const struct patcher *patcher, u64 address, const void *bytes, size_t size)
{
	return process__write(patcher->interpreter->process, address, bytes, size);
}

u64 patcher__base(const struct patcher *patcher, int steps)
{
	return ((patcher->interpreter->bias + patcher->plan->anchor) & PAGE_MASK) +
	       steps * MIRROR_STEP;
}

int patcher__fill_mirror(const struct patcher *patcher, u64 base, u64 entry)
{
	u64 mirror = base + GATE_MIRROR + (patcher->plan->anchor & ~PAGE_MASK);
	u8 jump[5] = { JMP };
	s32 displacement = (s32)(entry - (mirror + sizeof(jump)));

	if (patcher->plan->anchor_is_pointer)
		return write_at(patcher, mirror, &entry, sizeof(entry));
	memcpy(jump + 1, &displacement, sizeof(displacement));
	return write_at(patcher, mirror, jump, sizeof(jump));
}

static size_t condition_index(const struct place *place)
{
	return place->length == LONG_BRANCH;
}

static void aim(struct place *place, u64 pad, u64 target)
{
	s32 displacement = (s32)(target - (pad ? pad + PAD_BYTES : place->address + LONG_BRANCH));

	place->pad = pad;
	place->pad_jump[0] = JMP;
	memcpy(pad ? place->pad_jump + 1 : place->wanted + 2, &displacement, sizeof(displacement));
	if (pad)
		place->wanted[1] = pad - (place->address + place->length);
}

/* @base is the gate's, or for a diversion that of the detours. */
static void want_branch(const struct patcher *patcher, struct place *place, u32 index,
			enum goal goal, u64 base)
{
	const struct gate_plan *plan = patcher->plan;
	const struct gate_branch *branch = table__at(&plan->branches, index);
	u64 pad = branch->pad ? patcher->interpreter->bias + branch->pad : 0;
	u8 *condition = &place->wanted[condition_index(place)];
	bool aimed = goal == GOAL_CONNECTED ? branch->trampoline
					    : goal == GOAL_DIVERTED && !plan->hook_callee;

	if (aimed)
		aim(place, pad,
		    goal == GOAL_CONNECTED ? trampoline_address(base, index)
					   : base + (u64)index * DETOUR_SIZE);
	if (aimed || (goal != GOAL_ORIGINAL && plan->hook_is_flag))
		*condition =
			(*condition & ~CONDITION_BITS) | (aimed || branch->taken ? ALWAYS : NEVER);
}

static u32 place_count(const struct gate_plan *plan)
{
	return plan->references.count + plan->branches.count;
}

static int describe(const struct patcher *patcher, struct place *place, u32 index, enum goal goal,
		    u64 base)
{
	const struct gate_plan *plan = patcher->plan;
	u32 references = plan->references.count;
	u64 address;

	*place = (struct place){ .is_branch = index >= references };
	if (place->is_branch) {
		const struct gate_branch *branch = table__at(&plan->branches, index - references);

		address = branch->address;
		place->length = branch->length;
	} else {
		const struct gate_reference *reference = table__at(&plan->references, index);

		address = reference->displacement + sizeof(s32) - 1;
		if (!reference->birth && !patcher->deaths)
			goal = GOAL_ORIGINAL;
		place->length = 1;
	}
	place->address = patcher->interpreter->bias + address;
	place->original = binary__bytes(patcher->interpreter->binary, address, place->length);
	if (!place->original)
		return -EINVAL;
	memcpy(place->wanted, place->original, place->length);
	if (place->is_branch)
		want_branch(patcher, place, index - references, goal, base);
	else if (goal == GOAL_CONNECTED)
		place->wanted[0] += (s64)(base - patcher__base(patcher, 0)) / MIRROR_STEP;
	return process__read(patcher->interpreter->process, place->address, place->now,
			     place->length);
}

/* The byte is another tool's, which puts back the file's own when it leaves. */
static bool has_breakpoint(const struct place *place)
{
	return place->is_branch && place->now[0] == BREAKPOINT;
}

static int set_byte(const struct patcher *patcher, struct place *place, size_t index, u8 value)
{
	if (place->now[index] == value || (!index && has_breakpoint(place)))
		return 0;
	place->now[index] = value;
	return write_at(patcher, place->address + index, &value, 1);
}

static bool pad_differs(const struct patcher *patcher, const struct place *place)
{
	u8 now[PAD_BYTES];

	return place->pad &&
	       (process__read(patcher->interpreter->process, place->pad, now, sizeof(now)) ||
		memcmp(now, place->pad_jump, sizeof(now)) != 0);
}

/* A branch is aimed while it is never taken. */
static int rewrite(const struct patcher *patcher, struct place *place)
{
	size_t condition = condition_index(place), rest = condition + 1;
	bool new_pad = pad_differs(patcher, place);
	int err = 0;

	if (new_pad || memcmp(place->now + rest, place->wanted + rest, place->length - rest) != 0) {
		err = set_byte(patcher, place, condition,
			       (place->wanted[condition] & ~CONDITION_BITS) | NEVER);
		if (!err && new_pad)
			err = write_at(patcher, place->pad, place->pad_jump, PAD_BYTES);
		err = err
			      ?: write_at(patcher, place->address + rest, place->wanted + rest,
					  place->length - rest);
	}
	return err ?: set_byte(patcher, place, condition, place->wanted[condition]);
}

/* A host may have unloaded libpython, and put something else in its place. */
static int check_still_mapped(const struct interpreter *interpreter)
{
	size_t count;
	const Elf64_Phdr *segment = binary__segments(interpreter->binary, &count);
	u8 now[FILE_HEAD_BYTES];
	const void *head;

	for (; count && segment->p_type != PT_LOAD; count--)
		segment++;
	head = count ? binary__bytes(interpreter->binary, segment->p_vaddr, sizeof(now)) : NULL;
	if (!head ||
	    process__read(interpreter->process, interpreter->bias + segment->p_vaddr, now,
			  sizeof(now)) ||
	    memcmp(now, head, sizeof(now)) != 0)
		return -ESRCH;
	return 0;
}

static int rewrite_all(const struct patcher *patcher, enum goal goal, u64 base)
{
	int err = check_still_mapped(patcher->interpreter);

	for (u32 i = 0; !err && i < place_count(patcher->plan); i++) {
		struct place place;

		err = describe(patcher, &place, i, goal, base) ?: rewrite(patcher, &place);
	}
	return err;
}

/* Returns 1 if the callee's first bytes are not @wanted. 0 if there is no callee. */
static int callee_differs(const struct patcher *patcher, const void *wanted)
{
	const struct interpreter *interpreter = patcher->interpreter;
	struct far_jump now;

	if (!patcher->plan->hook_callee)
		return 0;
	if (!wanted)
		return -EINVAL;
	return process__read(interpreter->process, interpreter->bias + patcher->plan->hook_callee,
			     &now, sizeof(now))
		       ?: memcmp(&now, wanted, sizeof(now)) != 0;
}

/* Its callers ignore its result, so it can be a bare return while the other bytes change. */
static int rewrite_callee(const struct patcher *patcher, const void *wanted)
{
	u64 callee = patcher->interpreter->bias + patcher->plan->hook_callee;
	int differs = callee_differs(patcher, wanted);
	const u8 ret = RET;

	if (differs <= 0)
		return differs;
	return write_at(patcher, callee, &ret, 1)
		       ?: write_at(patcher, callee + 1, (const u8 *)wanted + 1,
				   sizeof(struct far_jump) - 1)
				  ?: write_at(patcher, callee, wanted, 1);
}

static const void *original_callee(const struct patcher *patcher)
{
	return binary__bytes(patcher->interpreter->binary, patcher->plan->hook_callee,
			     sizeof(struct far_jump));
}

int patcher__connect(const struct patcher *patcher, u64 base)
{
	return rewrite_all(patcher, GOAL_CONNECTED, base)
		       ?: rewrite_callee(patcher, original_callee(patcher));
}

size_t patcher__detour_bytes(const struct patcher *patcher)
{
	const struct gate_plan *plan = patcher->plan;

	return plan->hook_is_flag && !plan->hook_callee ? plan->branches.count * DETOUR_SIZE : 0;
}

int patcher__divert(const struct patcher *patcher, u64 function)
{
	struct far_jump jump = far_jump_to(function);
	size_t size = patcher__detour_bytes(patcher);
	u8 detours[MAX_INLINED_SITES * DETOUR_SIZE] = { 0 };
	int err;

	if (size) {
		write_detours(patcher->plan, patcher->interpreter->bias, function - size, function,
			      detours);
		err = write_at(patcher, function - size, detours, size);
	} else {
		err = rewrite_callee(patcher, &jump);
	}
	return err ?: rewrite_all(patcher, GOAL_DIVERTED, function - size);
}

int patcher__restore(const struct patcher *patcher)
{
	return rewrite_all(patcher, GOAL_ORIGINAL, 0)
		       ?: rewrite_callee(patcher, original_callee(patcher));
}

int patcher__survey(const struct patcher *patcher, u64 base, struct patch_survey *survey)
{
	int diverted = callee_differs(patcher, original_callee(patcher));

	if (diverted < 0)
		return diverted;
	*survey = (struct patch_survey){ .changed = diverted };
	for (u32 i = 0; i < place_count(patcher->plan); i++) {
		struct place place;
		int err = describe(patcher, &place, i, GOAL_CONNECTED, base);
		size_t skip = !err && has_breakpoint(&place);

		if (err)
			return err;
		survey->breakpoints += skip;
		survey->changed +=
			memcmp(place.now + skip, place.original + skip, place.length - skip) != 0;
		survey->unconnected += memcmp(place.now, place.wanted, place.length) != 0;
	}
	return 0;
}

bool has_gate(const struct interpreter *interpreter, const struct sites *sites)
{
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *site = &sites->list[i];
		u64 address = site->address + (site->guard.length == LONG_BRANCH);
		const u8 *original = binary__bytes(interpreter->binary, address, 1);
		u8 now;

		if (site->meaning.kind == SITE_BIRTH && site->guard.length && original &&
		    !process__read(interpreter->process, interpreter->bias + address, &now, 1) &&
		    now != *original && now != BREAKPOINT)
			return true;
	}
	return false;
}
