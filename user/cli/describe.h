/* SPDX-License-Identifier: BSD-2-Clause */
/* The grammar, for people and for shells. */
#pragma once

#include <stdio.h>

#include "cli/grammar.h"

/* With no @command, the overview. */
void print_help(FILE *out, const struct command *command);
void print_man_page(FILE *out);
void print_completions(FILE *out, enum shell shell);
