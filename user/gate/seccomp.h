/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a process's seccomp filters would punish a system call. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/types.h>

#include "types.h"

/* A SECCOMP_RET_ value. What the filter does not say plainly counts as a kill. */
u32 seccomp__run(const struct sock_filter *code, u32 length, const struct seccomp_data *call);

/*
 * Returns 1 if, in every thread, each call would either go through or fail with an error, and 0 if
 * not. Silent.
 */
int seccomp__tolerates(pid_t pid, const struct seccomp_data *calls, size_t count);
