/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* A copy of one seccomp filter. */
#pragma once

#include <linux/filter.h>

#include "types.h"

#define MAX_FILTERS 256

struct filter_copy {
	u32 length;
	struct sock_filter code[BPF_MAXINSNS];
};
