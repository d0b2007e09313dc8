/* SPDX-License-Identifier: BSD-2-Clause */
/* Which processes the user lets `serve` sample: those that any one selector names. */
#pragma once

#include <regex.h>
#include <sys/types.h>

#include "types.h"

struct selector {
	bool all;
	regex_t *patterns;
	int pattern_count;
	const char *const *cgroups;
	int cgroup_count;
};

/* Clear @selector afterwards, even if this fails. */
int selector__init(struct selector *selector, bool all, const char *const *patterns,
		   int pattern_count, const char *const *cgroups, int cgroup_count);
void selector__clear(struct selector *selector);

bool selector__takes(const struct selector *selector, pid_t pid);

/* Whether the text of /proc/PID/cgroup has @wanted: a path from the root, or without a "/" first,
 * any run of whole names. */
bool in_cgroup(const char *text, const char *wanted);
