// SPDX-License-Identifier: BSD-2-Clause
/* Reads the thread-local access in _PyThreadState_GetCurrent, in each of the TLS models. */
#include "sites/finder.h"

#define MAX_LENGTH 24
#define DESCRIPTOR_ARGUMENT 8

static bool is_stack(const struct argument *memory)
{
	return memory->reg == RSP || memory->reg == RBP;
}

int find_thread_state(struct finder *finder)
{
	struct thread_state_slot *slot = &finder->sites->thread_state;
	u64 getter = binary__symbol(finder->binary, "_PyThreadState_GetCurrent"), taken = 0;
	const struct insn *insn = code__at(finder->code, getter);

	if (finder->layout->minor < 12)
		return 0;
	for (int i = 0; insn && i < MAX_LENGTH; i++) {
		const struct argument *memory = insn__memory(insn);
		u64 address = argument__address(memory);

		if (insn->op == OP_STOP) {
			if (slot->offset < 0 || slot->tls_index || slot->tls_word)
				return 0;
			break;
		}
		if (insn->op == OP_CALL && !taken) {
			/* Without optimisation, a helper does the access. */
			insn = code__at(finder->code, code__callee(finder->code, insn));
			continue;
		}
		if (insn->op == OP_CALL && memory && memory->reg == RAX)
			slot->tls_word = taken + DESCRIPTOR_ARGUMENT;
		else if (insn->op == OP_CALL)
			slot->tls_index = taken;
		else if (address && insn->op == OP_LEA)
			taken = address;
		else if (address)
			slot->tls_word = address;
		else if (memory && !is_stack(memory))
			slot->offset += memory->value;
		else if ((insn->op == OP_MOV || insn->op == OP_ADD) && insn->to.reg != RSP &&
			 insn->from.kind == ARGUMENT_IMMEDIATE)
			slot->offset += insn->from.value;
		insn = code__at(finder->code,
				insn->op == OP_JUMP ? insn__target(insn) : insn__end(insn));
	}
	return finder__refuse("the thread-local thread state");
}
