/* SPDX-License-Identifier: BSD-2-Clause */
/* What we are allowed to do. */
#pragma once

#include <linux/capability.h>

#include "types.h"

bool have_capability(int capability);

/* Whether our capabilities let us load tracing programs. */
bool may_load_bpf(void);
