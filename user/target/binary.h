/* SPDX-License-Identifier: BSD-2-Clause */
/* An ELF file. Addresses are the file's own: add the load bias to get a process's. */
#pragma once

#include <elf.h>
#include <stddef.h>

#include "types.h"

struct binary;

/* Takes over @fd, on failure too. Silent. */
int binary__open(int fd, struct binary **binary);
void binary__close(struct binary *binary);

int binary__fd(const struct binary *binary);

/* The address of an exported symbol that this file defines, or 0. */
u64 binary__symbol(const struct binary *binary, const char *name);
/* Where the dynamic linker reads that address from, or 0. */
u64 binary__symbol_value_address(const struct binary *binary, const char *name);

/* NULL unless the file holds all @size bytes. */
const void *binary__bytes(const struct binary *binary, u64 address, size_t size);

/* Negative if the address is not backed by the file. */
s64 binary__file_offset(const struct binary *binary, u64 address);

/* The load bias, given that the executable mapping at @start shows the file from @offset on. */
u64 binary__bias(const struct binary *binary, u64 start, u64 offset);

/* The program headers, as the file has them: check what they say with binary__bytes(). */
const Elf64_Phdr *binary__segments(const struct binary *binary, size_t *count);

/* The address of a section, or 0. */
u64 binary__section(const struct binary *binary, const char *name, u64 *size);

/* EM_X86_64 and the like. */
int binary__machine(const struct binary *binary);

/* NULL unless the file holds a whole string there. */
const char *binary__string(const struct binary *binary, u64 address);

struct relocation {
	u64 address;
	u64 value;	    /* 0 if another file supplies it */
	u32 type;	    /* R_X86_64_RELATIVE and the like */
	const char *symbol; /* or NULL */
};

/* Calls @visit for each dynamic relocation, until it returns other than 0. */
int binary__each_relocation(const struct binary *binary,
			    int (*visit)(void *ctx, const struct relocation *relocation),
			    void *ctx);
