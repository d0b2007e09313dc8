/* SPDX-License-Identifier: BSD-2-Clause */
/* The values of flags, as people type them. */
#pragma once

#include "cli/grammar.h"

/* Removes the spaces around @text, in place. */
char *trim_spaces(char *text);

/* Checks @text and stores it in the flag's field. @options may keep pointing into @text. */
int flag__store(const struct flag *flag, char *text, struct options *options);
