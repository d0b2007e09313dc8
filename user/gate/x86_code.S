/* SPDX-License-Identifier: BSD-2-Clause */
/* Code that objsnoop only carries, to copy it into the target. */
#include "gate/resident/boot.h"

	.section .rodata
	.globl gate_code, gate_code_end, boot_code, boot_code_end

	.p2align 2
gate_code:
	.incbin "resident.bin"
gate_code_end:

/*
 * Called at a birth, in place of the interpreter's hook. The first call maps the gate's pages.
 * objsnoop appends the record.
 */
boot_code:
.Lstart:
	push %rbx
	mov .Lend + RECORD_CELL(%rip), %rbx
	mov .Lend + RECORD_TRACER(%rip), %rdx
	test %rdx, %rdx
	jz 1f
	lea .Lstart(%rip), %rax
	xor %ecx, %ecx
	lock cmpxchg %rcx, (%rdx)
1:	xor %r9d, %r9d
	xor %eax, %eax
	cmp %eax, CELL_ARMED(%rbx) /* if objsnoop is killed now, every birth may come here */
	je 4f
	xchg %eax, CELL_ARMED(%rbx)
	test %eax, %eax
	jz 4f

	mov .Lend + RECORD_BASE(%rip), %rdi
	mov $GATE_STATE, %esi
	mov $BOOT_CODE_PROTECTION, %edx
	mov $BOOT_MAP_FLAGS, %r10d
	or $-1, %r8
	lea BOOT_MMAP(%r9), %eax
	syscall
	cmp %rdi, %rax
	jne 2f
	add %rsi, %rdi
	mov $GATE_SIZE - GATE_STATE, %esi
	mov $BOOT_STATE_PROTECTION, %dl
	lea BOOT_MMAP(%r9), %eax
	syscall
2:	mov %rax, CELL_RESULT(%rbx)

	/* If objsnoop is still there, tell it, and wait for as many turns as it has asked. */
	mov .Lend + RECORD_TRAP(%rip), %rdx
	cmpb $0xcc, (%rdx)
	jne 4f
	mov $BOOT_MESSAGE, %r8
	mov $BOOT_BACKLOG, %r9
	call *%rdx
3:	pause
	cmpb $0xcc, (%rdx)
	jne 4f
	lock decl CELL_HOLD(%rbx)
	jg 3b
4:	xor %eax, %eax
	pop %rbx
	ret
.Lend:
boot_code_end:

	.section .note.GNU-stack, "", @progbits
