/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Registers and thread-local storage on x86-64. */
#pragma once

#include "base.bpf.h"

static __always_inline void save_registers(struct thread *t, const struct pt_regs *regs)
{
	u64 *saved = t->registers;

	saved[0] = regs->rax;
	saved[1] = regs->rcx;
	saved[2] = regs->rdx;
	saved[3] = regs->rbx;
	saved[4] = regs->rsp;
	saved[5] = regs->rbp;
	saved[6] = regs->rsi;
	saved[7] = regs->rdi;
	saved[8] = regs->r8;
	saved[9] = regs->r9;
	saved[10] = regs->r10;
	saved[11] = regs->r11;
	saved[12] = regs->r12;
	saved[13] = regs->r13;
	saved[14] = regs->r14;
	saved[15] = regs->r15;
}

/* The address of this thread's copy of CPython's thread-local thread state pointer, or 0. */
static __always_inline u64 find_thread_state_slot(const struct process_state *p)
{
	u64 thread_pointer = bpf_get_current_task_btf()->thread.fsbase, block, where;
	struct {
		u64 module;
		u64 offset;
	} index;

	if (!p->tls_index && !p->tls_word)
		return thread_pointer + p->thread_state_offset;
	where = p->tls_word ? read_pointer(p->tls_word) : p->tls_index;
	if ((s64)where < 0)
		return thread_pointer + where + p->thread_state_offset;
	if (!read_value(&index, where))
		return 0;
	/* The second word of a thread's control block points to its vector of modules' blocks. */
	block = read_pointer(read_pointer(thread_pointer + 8) + index.module * p->dtv_entry_size);
	return block && block != ~0ULL ? block + index.offset + p->thread_state_offset : 0;
}
