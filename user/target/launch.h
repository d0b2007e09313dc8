/* SPDX-License-Identifier: BSD-2-Clause */
/* Starts a command as if the user had typed it. */
#pragma once

#include "target/follow.h"

/* Calls @prepare with the pid before the command is executed, and returns that pid. */
pid_t launch__start(const struct launch *launch, int (*prepare)(void *ctx, pid_t pid), void *ctx);
