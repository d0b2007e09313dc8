/* SPDX-License-Identifier: BSD-2-Clause */
/* The labels of a process. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct identity {
	char service[64];
	char container[16]; /* the short id, as docker ps shows it; "" outside a container */
};

/* Each text is a file of /proc/PID, with a NUL after it. */
struct process_texts {
	const char *cgroup;
	const char *cmdline;
	size_t cmdline_size;
	const char *environment;
	size_t environment_size;
};

struct identity identity_from(const struct process_texts *texts);
struct identity identity_of(pid_t pid);
