/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "python/interpreter.h"
#include "sites/sites.h"
#include "state.h"

/* Tells BPF, through @state, all that it must know of this interpreter. */
int describe_interpreter(struct process_state *state, const struct interpreter *interpreter,
			 const struct sites *sites);
