/* SPDX-License-Identifier: BSD-2-Clause */
/* Appends intervals to a recording, each in its own transaction. */
#pragma once

#include "model/catalog.h"
#include "model/profile.h"

#define RECORDING_MAX_BYTES 40000000

struct writer;

/* @path must be an empty file. Old intervals are merged to keep it near @max_bytes. */
int writer__new(const char *path, enum mode mode, s64 max_bytes, struct writer **writer);
int writer__append(struct writer *writer, const struct catalog *catalog,
		   const struct profile *interval);
/* Marks the recording as ended in good order. */
int writer__finish(struct writer *writer);
void writer__free(struct writer *writer);
