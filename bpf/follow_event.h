/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* What follow.bpf.c shares with user/target. Pids are those of objsnoop's own namespace. */
#pragma once

#include "types.h"

#define MAX_FOLLOWED 16384
#define INITIAL_PID_NAMESPACE 0xeffffffcU

enum follow_state {
	FOLLOW_DORMANT,	  /* of no interest until it execs */
	FOLLOW_SEARCHING, /* not Python so far */
	FOLLOW_PYTHON,
	FOLLOW_NEWBORN, /* forked by Python, and yet to run */
};

struct file_identity {
	u64 inode;
	u64 size;
	u32 device;
	u32 generation;
};

struct followed {
	u64 image; /* when it last forked or exec'd, which tells it from any other use of its pid */
	u64 last_inode; /* of the file that was last reported */
	u32 state;
	u32 parent;
};

/* A SIGSTOP of ours that is yet to be answered by a SIGCONT. */
struct hold {
	u64 image;
	u64 since;
	u32 pid;
	u32 thread;
};

enum follow_event_kind {
	FOLLOW_NEW_CODE,
	FOLLOW_FORKED,
	FOLLOW_EXECED,
};

struct follow_event {
	struct hold who;
	struct file_identity file; /* of new code */
	u64 address;		   /* of new code */
	u32 parent;
	u8 kind;
	bool held;
};

struct follow_status {
	s64 newborns;
	u64 missed;	/* processes that a full map or ring kept from being followed */
	u64 heard;	/* when user space last began or finished with an event */
	bool working;	/* it is inside a hook */
	bool holds_off; /* nobody is there to answer */
};
