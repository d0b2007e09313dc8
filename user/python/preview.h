/* SPDX-License-Identifier: BSD-2-Clause */
/* A short likeness of an object's repr(), made without running any of its code. */
#pragma once

#include "python/object.h"

#define MAX_PREVIEW 256

/* Without @values, strings and bytes show only their length. Returns @out, which is UTF-8. */
char *object__preview(struct reader *reader, u64 address, bool values, char out[MAX_PREVIEW]);
