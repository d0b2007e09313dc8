/* SPDX-License-Identifier: BSD-2-Clause */
/* A 32-bit program that only sleeps. */
	.globl _start
_start:	mov $29, %eax /* pause */
	int $0x80
	jmp _start
	.section .note.GNU-stack, "", @progbits
