/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the object that the user named, by reading memory alone. */
#pragma once

#include "python/object.h"

/*
 * @operand is an address, in decimal or hex, or module:dotted.name. Says what is wrong unless a
 * live object is there; -EINVAL means that @operand is neither.
 */
int object__resolve(struct reader *reader, const char *operand, struct object *object);

/* Whether @operand is an address rather than a name. */
bool operand_is_address(const char *operand);
