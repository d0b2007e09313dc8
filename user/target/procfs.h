/* SPDX-License-Identifier: BSD-2-Clause */
/* Small readers for /proc and /sys. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "types.h"

/* Under a /proc of another PID namespace, every pid would name the wrong process. */
bool procfs__is_ours(void);
/* Says so if it is not. The rest are silent. */
int procfs__check(void);

/* Reads as much of a file as fits and ends it with a NUL. Returns its length. */
ssize_t read_text_at(int dir, const char *path, char *text, size_t size);
ssize_t procfs__read(pid_t pid, const char *name, char *text, size_t size);

/* The number after "@field:" in the status file of @pid. */
int procfs__status(pid_t pid, const char *field, int base, u64 *value);

struct task_stat {
	char name[16];
	char state;
	pid_t parent;
	u64 start_time; /* in clock ticks since boot */
	u64 stack;
};

int procfs__stat(pid_t pid, struct task_stat *stat);

/* Opens a regular file for reading. No link or ".." on the way can lead out of @root. */
int open_in_root(int root, const char *path);
/* Turns an O_PATH descriptor, which it closes, into a readable one if the file is regular. */
int reopen_regular(int path_fd);
