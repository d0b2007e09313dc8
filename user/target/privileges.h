/* SPDX-License-Identifier: BSD-2-Clause */
/* What we are allowed to do. */
#pragma once

#include <linux/capability.h>

#include "types.h"

bool have_capability(int capability);

/* Says why a BPF object did not load or attach, and how to fix that. Returns @err. */
int explain_bpf_failure(int err);
