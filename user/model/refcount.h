/* SPDX-License-Identifier: BSD-2-Clause */
/* One change of a watched object's refcount, and what it means. */
#pragma once

#include "types.h"

enum reason {
	REASON_UNKNOWN,
	REASON_BORN,
	REASON_LOADED,
	REASON_BOUND_LOCAL,
	REASON_BOUND,
	REASON_PASSED,
	REASON_CONTAINED,
	REASON_ATTRIBUTE,
	REASON_RETURNED,
	REASON_TAKEN,
	REASON_FINALIZER,
	REASON_COLLECTOR,
	REASON_DELETED,
	REASON_REBOUND,
	REASON_LEFT_SCOPE,
	REASON_REMOVED,
	REASON_OWNER_DIED,
	REASON_RELEASED,
	REASON_DROPPED,
};

/* Native code. Names are the catalog's, and 0 where they are not known. */
struct native_site {
	u32 function;
	u32 library;
	u32 file;
	s32 line;
	u64 offset;
};

struct refcount_change {
	s64 refcount;
	s64 delta;
	double time; /* in seconds since the watch began */
	u32 thread;
	u32 stack;
	enum reason reason;
	bool result_used;   /* the instruction's result goes somewhere, and may be this reference */
	const char *opcode; /* or NULL */
	struct native_site writer;
	struct native_site extension; /* the nearest frame that is not CPython's own, if any */
};

/* What there is to go by. Any name may be NULL. */
struct evidence {
	s64 delta;
	s64 refcount;
	const char *opcode;
	const char *consumer;	      /* of the instruction's result */
	const char *const *functions; /* native, from the writer out to the interpreter's loop */
	int function_count;
	bool callee_frame; /* a called function's frame is being filled or cleared */
	bool follows_rise; /* this run of the instruction has just raised the count */
	bool collecting;
};

enum reason reason_for(const struct evidence *evidence);
const char *reason_text(enum reason reason);
