/* SPDX-License-Identifier: BSD-2-Clause */
/* What a watch found. */
#pragma once

#include "model/balance.h"

enum watch_end {
	WATCH_STOPPED, /* by a signal or the duration */
	WATCH_OVER_BUDGET,
	WATCH_EXITED,
	WATCH_DIED,
	WATCH_RESIZED,
	WATCH_IMMORTAL,
};

struct watch_outcome {
	u64 address; /* 0 until there is an object */
	u32 pid;
	u32 type;    /* a name */
	u32 version; /* a name */
	u32 preview; /* a name, or 0 */
	bool from_birth;
	bool by_gc;
	s64 first_refcount;
	s64 refcount;
	enum watch_end end;
	struct refcount_change last;
	struct balance balance;
};
