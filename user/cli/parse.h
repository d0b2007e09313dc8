/* SPDX-License-Identifier: BSD-2-Clause */
/* From the arguments of main() to checked options. */
#pragma once

#include "cli/grammar.h"

/*
 * @command is NULL if the arguments name none. @options points into @argv, which may be changed,
 * and must be freed whatever the result.
 */
int options__parse(struct options *options, const struct command **command, int argc, char **argv);
void options__free(struct options *options);
