/* SPDX-License-Identifier: BSD-2-Clause */
/* The user who ran us, through sudo or not. */
#pragma once

#include <sys/types.h>

/* open(2) with that user's rights, so that a file which it creates is theirs. Silent. */
int invoker__open(const char *path, int flags, mode_t mode);

/* Runs @action with that user's file system rights, for libraries that open files themselves. */
int invoker__run(int (*action)(void *ctx), void *ctx);

/* For a forked child that is about to exec: takes on that user's identity and environment. */
int invoker__become(void);
