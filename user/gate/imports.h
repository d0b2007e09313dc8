/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * NumPy and its like announce their memory by calling PyTraceMalloc_Track(). The gate stands in for
 * it, and for its opposite, in the import tables of the extensions that are loaded, and in the
 * interpreter's symbol table for those that will be.
 */
#pragma once

#include "gate/gate.h"

/* Without @loaded, the extensions that are loaded are taken to be right already. */
int imports__redirect(const struct interpreter *interpreter, const struct gate_setup *setup,
		      bool loaded);
int imports__restore(const struct interpreter *interpreter, const struct gate_setup *setup);
bool imports__redirected(const struct interpreter *interpreter, const struct gate_setup *setup);

/* NULL unless @hook is one of the two. */
const char *imported_name(int hook);
