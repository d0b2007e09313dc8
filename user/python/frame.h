/* SPDX-License-Identifier: BSD-2-Clause */
/* Frames, wherever they are: on a thread, in a generator or in a frame object. */
#pragma once

#include "python/references.h"

int frame_object__references(struct reader *reader, u64 frame, const struct visitor *visitor);
int generator__references(struct reader *reader, u64 generator, const struct visitor *visitor);

/* Visits what the frames of every thread hold. The operands of a running frame are unknown. */
int threads__references(struct reader *reader, const struct visitor *visitor);

/* The words after the fixed part of a generator or frame object, from 3.11. */
u64 frame__slots(struct reader *reader, const struct object *object);

/* Its qualified name, where the version has one. */
char *code__name(struct reader *reader, u64 code, char *out, size_t size);

/* Each returns 0 past the last. The main interpreter is the last. */
u64 runtime__interpreter(struct reader *reader, u32 index);
u64 interpreter__modules(struct reader *reader, u64 interpreter);
