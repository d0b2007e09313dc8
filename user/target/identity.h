/* SPDX-License-Identifier: BSD-2-Clause */
/* Using files with another user's rights. */
#pragma once

#include <sys/stat.h>

#include "types.h"

#define MAX_GROUPS 1024

struct identity {
	uid_t uid;
	gid_t gid;
	gid_t groups[MAX_GROUPS];
	int group_count;
};

/* The one with which the process of this /proc directory opens files. Silent. */
int identity__of_process(int dir, struct identity *identity);

/* Going by the owner and the mode alone. */
bool identity__may_read(const struct identity *identity, const struct stat *file);

/* Runs @action with its file system rights. Needs root. */
int identity__run(const struct identity *identity, int (*action)(void *ctx), void *ctx);
