/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's two ways to attach uprobes. Each returns a descriptor, and is silent. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "types.h"

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define UPROBE_MULTI_ATTACH_TYPE 48

bool uprobe_multi_works(void);
int uprobe_multi_open(int program_fd, pid_t pid, const char *path, const u64 *offsets,
		      const u64 *cookies, size_t count);

int uprobe_perf_open(int program_fd, pid_t pid, const char *path, u64 offset, u64 cookie);
