/* SPDX-License-Identifier: BSD-2-Clause */
/* The generated tables: what each supported build of CPython looks like. */
#pragma once

#include <stddef.h>

#include "python/shapes.h"

#define OLDEST_MINOR 9
#define NEWEST_MINOR 15

struct py_opcodes {
	/* Of the plain form of a specialised or instrumented opcode; NULL if there is none. */
	const char *names[256];
	u8 caches[256]; /* code units that follow the instruction */
};

struct py_build {
	int minor;
	int micro;
	bool debug;
	bool free_threaded;    /* needed only without the next */
	const void *published; /* the start of _PyRuntime as the file has it, or NULL */
	size_t published_size;
};

/* Silently -ENOTSUP for a build that no table describes, -EPROTO if it publishes nonsense. */
int layouts__get(const struct py_build *build, struct py_layout *layout, struct py_shapes *shapes);

const struct py_opcodes *layouts__opcodes(int minor);
