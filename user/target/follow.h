/* SPDX-License-Identifier: BSD-2-Clause */
/* Starts commands and follows processes through fork, exec and exit. */
#pragma once

#include <sys/types.h>

#include "types.h"

struct follower;
struct event_base;

/* A process is held still while its hook runs, unless @late says that it has run on unseen. */
struct follow_hooks {
	void *ctx;
	/*
	 * It is about to run the first instruction of a file that holds CPython, which is mapped
	 * and relocated, whether by exec, the dynamic loader or dlopen. True takes the process.
	 */
	bool (*loaded)(void *ctx, pid_t pid, bool late);
	/* A process that @loaded or follower__add() took has forked, and not merely to exec. */
	void (*forked)(void *ctx, pid_t parent, pid_t child, bool late);
	/* Its program is gone, by exit or exec. */
	void (*ended)(void *ctx, pid_t pid);
	/* The launched command has exited, with this status as a shell would give it. */
	void (*finished)(void *ctx, int status);
};

struct launch {
	char *const *command;
	int stdin_fd; /* each -1 to inherit ours */
	int stdout_fd;
	int stderr_fd;
};

int follower__new(struct event_base *loop, const struct follow_hooks *hooks,
		  struct follower **follower);
/* Lets every held process go. A launched command runs on. */
void follower__free(struct follower *follower);

/* Under sudo the command runs as the invoking user. Returns its pid. */
pid_t follower__launch(struct follower *follower, const struct launch *launch);

/* Follows a running process and the children that it will have. */
int follower__add(struct follower *follower, pid_t pid);
/* The same for one that is not Python, but may yet load or start it. */
int follower__watch(struct follower *follower, pid_t pid);
/* Undoes the taking of a process, inside a hook too: only an exec brings it up again. */
void follower__drop(struct follower *follower, pid_t pid);

/* Stops a process that was taken, if its parent is one too, and so will not mind. Silent. */
int follower__hold(struct follower *follower, pid_t pid);
/* Does nothing unless it is held. */
void follower__release(struct follower *follower, pid_t pid);

/*
 * When the process that ties a job to its shell exits, the kernel sends SIGHUP to the rest of the
 * job if any of it is stopped. True if that could now happen through a hold. A daemon forks so.
 */
bool follower__exit_would_hang_up(const struct follower *follower, pid_t pid);

/* How many processes may have run Python without a hook being called. */
u64 follower__missed(const struct follower *follower);
/* Adds one that a hook came too late for. */
void follower__count_missed(struct follower *follower);

/* The running descendants of @pid, parents first. Returns their number; free the list. */
int list_descendants(pid_t pid, pid_t **descendants);

/* Waits for a launched command once its follower is freed, and returns its status. */
int wait_for_command(pid_t pid);
