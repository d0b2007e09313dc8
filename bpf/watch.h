/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What the watchpoint's program and user space share. */
#pragma once

#include "life.h"

#define NATIVE_STACK_BYTES 768
#define SENT_CODES 4096 /* a code id whose bytecode was sent is at its own remainder */

/* Follows the frames of an EVENT_REFCOUNT. */
struct refcount_detail {
	s64 delta;
	u64 stack_pointer;
	u64 frame_pointer;
	u32 stack_bytes;
	bool callee_frame;
	u8 stack[NATIVE_STACK_BYTES];
};

struct watch_state {
	struct life life;
	u64 trap_ns;
	u32 slot;
	s32 code_slot_count;
	s32 code_stack_size;
	bool recording; /* until every thread is watched, only a death is noted */
	bool garbage;	/* a collection that is still running found the object unreachable */
};
