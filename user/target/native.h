/* SPDX-License-Identifier: BSD-2-Clause */
/* Names a process's native code, and unwinds copies of its stack. */
#pragma once

#include "target/process.h"

struct native;

struct native_place {
	u64 address;	      /* in the process */
	const char *library;  /* its path; NULL if no file is mapped there */
	u64 offset;	      /* the library's own address, as addr2line and objdump take it */
	const char *function; /* NULL unless a symbol covers the address */
	const char *file;     /* NULL without debug information */
	int line;
};

struct native_stack {
	u64 instruction; /* the one after the last that ran */
	u64 stack_pointer;
	u64 frame_pointer;
	const void *memory; /* from the stack pointer up */
	size_t size;
};

/* Notes what is mapped now, so that names can still be given after the process has gone. */
struct native *native__new(const struct process *process);
void native__free(struct native *native);

/*
 * Fills @places from the innermost frame on, for as far as the copy reaches, and returns their
 * number. They stay valid for as long as @native.
 */
int native__unwind(struct native *native, const struct native_stack *stack,
		   struct native_place **places, int max);

/* Adds the source line. This can load a whole library's debug information, so it is on demand. */
void native__find_line(struct native *native, struct native_place *place);
