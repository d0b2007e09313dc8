/* SPDX-License-Identifier: BSD-2-Clause */
/* The places behind BPF's verdicts on id(): who had each address, and who made its ints. */
#pragma once

#include "model/profile.h"

struct id_stories {
	struct table addresses;
	u32 pid;
};

void id_stories__init(struct id_stories *stories, u32 pid);
void id_stories__clear(struct id_stories *stories);

/* Takes an EVENT_ID and tells its story in @key. */
int id_stories__call(struct id_stories *stories, const struct event *event, u32 stack, u32 type,
		     struct id_key *key);

void id_stories__death(struct id_stories *stories, u64 address, u32 stack);
