/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads source lines through a process's own root and working directory, even after its exit. */
#pragma once

#include "target/process.h"

struct source_reader;

struct source_reader *source_reader__new(const struct process *process);
void source_reader__free(struct source_reader *reader);

/* Without its line end; NULL if it cannot be read. Valid until the next call. */
const char *source_reader__line(struct source_reader *reader, const char *file, int line);
