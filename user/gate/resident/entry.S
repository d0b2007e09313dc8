/* SPDX-License-Identifier: BSD-2-Clause */
/* The ways into the gate from a birth. They keep every register but rax and the flags. */
#include "map.h"

	.section .entries, "a"
entries: /* struct gate_entries */
	.irp name, as_tracer, as_callee, preserving
	.long \name - entries
	.endr
	.irp domain, raw, mem, object
	.long \domain\()_malloc - entries, \domain\()_calloc - entries
	.long \domain\()_realloc - entries, \domain\()_free - entries
	.endr
	.long hooked_id - entries, hooked_track - entries, hooked_untrack - entries
	.long hooked_hash - entries, hooked_code_death - entries

/* From the object in rdi, into rax. */
.macro filter_address
	mov %edi, %eax
	shl $32 - GATE_FILTER_BITS - GATE_GRAIN_BITS, %eax
	shr $32 - GATE_FILTER_BITS, %eax
	add gate + STATE_FILTER(%rip), %rax
.endm

/* Counts the birth of the object in rdi, and goes on at \done. */
.macro count_birth done
	cmpl $0, gate + STATE_THREADED(%rip)
	jne 8f
	filter_address
	decq lanes + LANE_COUNTDOWN(%rip)
	js 7f
	cmpb $0, (%rax)
	jne 7f
	.subsection 1
7:	call preserving
	jmp \done
8:	call preserving_threaded
	jmp \done
	.subsection 0
.endm

	.text
/* int tracer(PyObject *object, PyRefTracerEvent event, void *data), then the real one if any. */
	.p2align 6
as_tracer:
	test %esi, %esi
	jnz 3f
	count_birth 1f
1:	mov gate + STATE_TRACER(%rip), %rax
	mov (%rax), %rax
	test %rax, %rax
	jnz 2f
	ret
2:	jmp *%rax
3:	filter_address
	cmpb $0, (%rax)
	je 1b
	call preserving_death
	jmp 1b

/* In front of _PyTraceMalloc_NewReference. The tracer field points at tracemalloc's flag. */
	.p2align 6
as_callee:
	count_birth 1f
1:	mov gate + STATE_TRACER(%rip), %rax
	cmpl $0, (%rax)
	jne 2f
	ret
2:	jmp *gate + STATE_CALLEE(%rip)

.macro call_preserving function
	push %rbp
	mov %rsp, %rbp
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	and $-16, %rsp
	call \function
	lea -9 * 8(%rbp), %rsp
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	pop %rbp
	ret
.endm

preserving:
	call_preserving on_birth
preserving_death:
	call_preserving on_death
preserving_threaded:
	call_preserving on_threaded_birth

	.section .note.GNU-stack, "", @progbits
