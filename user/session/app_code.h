/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells a program's own files from the standard library and installed packages. */
#pragma once

#include "target/source.h"

struct app_code {
	const char *const *paths; /* that are app code wherever they lie */
	int path_count;
	struct source_reader *source;
	bool inline_program; /* given with -c, so "<string>" is the program itself */
};

bool runs_inline_program(const struct process *process);

bool app_code__includes(const struct app_code *app_code, const char *file);
