/* SPDX-License-Identifier: BSD-2-Clause */
/* An ELF file. Addresses are the file's own: add the load bias to get a process's. */
#pragma once

#include <stddef.h>

#include "types.h"

struct binary;

/* Takes over @fd, on failure too. Silent. */
int binary__open(int fd, struct binary **binary);
void binary__close(struct binary *binary);

int binary__fd(const struct binary *binary);

/* The address of an exported symbol that this file defines, or 0. */
u64 binary__symbol(const struct binary *binary, const char *name);

/* NULL unless the file holds all @size bytes. */
const void *binary__bytes(const struct binary *binary, u64 address, size_t size);

/* Negative if the address is not backed by the file. */
s64 binary__file_offset(const struct binary *binary, u64 address);

/* The load bias, given that the executable mapping at @start shows the file from @offset on. */
u64 binary__bias(const struct binary *binary, u64 start, u64 offset);
