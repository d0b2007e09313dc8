/* SPDX-License-Identifier: BSD-2-Clause */
/* What the commands that only read a process share. */
#pragma once

#include <stdio.h>

#include "cmd/options.h"
#include "python/reader.h"

/* Runs @report on the process that the options name, and returns the exit status. */
int run_reader(const struct options *options,
	       int (*report)(const struct interpreter *interpreter, struct reader *reader,
			     FILE *out, const struct options *options));
