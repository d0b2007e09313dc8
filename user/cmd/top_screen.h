/* SPDX-License-Identifier: BSD-2-Clause */
/* `objsnoop top` on a terminal. */
#pragma once

#include "cmd/options.h"

/* Returns the exit status. */
int top_on_screen(const struct options *options);
