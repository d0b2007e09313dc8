/* SPDX-License-Identifier: BSD-2-Clause */
/* One running program image. Once its process exits or execs, reads and writes fail. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "types.h"

struct process;

struct mapping {
	u64 start;
	u64 end;
	u64 offset;
	dev_t device;
	ino_t inode;
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	char *path; /* as the target sees it; "" if anonymous */
};

struct usage {
	u64 cpu_ns;
	u64 rss;
};

int process__open(pid_t pid, struct process **process);
/* The same in silence, for processes that the user did not name. */
int process__try_open(pid_t pid, struct process **process);
void process__close(struct process *process);

pid_t process__pid(const struct process *process);
const char *process__name(const struct process *process);
int process__pidfd(const struct process *process);
/* Its directory in /proc, which never comes to mean another process. */
int process__dir(const struct process *process);
/* False if we have the right to read its memory, but not to write it. */
bool process__writable(const struct process *process);
bool process__alive(const struct process *process);
/* Unlike the above, it takes no notice of an exec. */
bool process__exited(const struct process *process);
int process__usage(const struct process *process, struct usage *usage);
/* Much quicker, but it does not check that the pid is still this process. */
int process__cpu_time(const struct process *process, u64 *ns);

/* All or nothing, and silent: a failed read is ordinary. Safe from any thread. */
int process__read(const struct process *process, u64 address, void *out, size_t size);
/* For an address that may be wild: a failed process__read() locks the target's mappings. */
int process__peek(const struct process *process, u64 address, void *out, size_t size);
int process__write(struct process *process, u64 address, const void *data, size_t size);

/* Reads @size bytes at each address, in bulk. What cannot be read comes back as zeros. */
int process__gather(const struct process *process, const u64 *addresses, size_t count, size_t size,
		    void *out);

/* Returns the number of mappings. */
int process__mappings(const struct process *process, struct mapping **mappings);
void mappings__free(struct mapping *mappings, int count);
bool process__uses_musl(const struct process *process);

/* Opens the very file that is mapped, even if it is deleted or in another mount namespace. */
int process__open_mapped(const struct process *process, const struct mapping *mapping);
