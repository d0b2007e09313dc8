/* SPDX-License-Identifier: BSD-2-Clause */
/* Which flags a command needs, and which cannot go together. */
#pragma once

#include "cli/grammar.h"

/* Also makes --json and -f json mean the same. */
int options__check(struct options *options, const struct command *command);
