/* SPDX-License-Identifier: BSD-2-Clause */
/* A set of uprobes in one file, for one process. Closing it, or our death, takes them out. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "types.h"

struct bpf_program;
struct link;

/* Call before the program is loaded: what it is loaded as depends on the kernel. */
void link__prepare(struct bpf_program *program);

int link__attach(const struct bpf_program *program, pid_t pid, int file_fd, const u64 *file_offsets,
		 const u64 *cookies, size_t count, struct link **link);

/* The kernel is slow to close links, so this only starts to. */
void link__close(struct link *link);
/* Returns once no probe of a closed link is left in any process. */
void link__wait_closed(void);
