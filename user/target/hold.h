/* SPDX-License-Identifier: BSD-2-Clause */
/* Ends the stops that follow.bpf.c begins, even if we hang or are killed. */
#pragma once

#include <sys/types.h>

#include "follow_event.h"

struct holds {
	int map;
	int followed_map;
	struct follow_status *status; /* shared with BPF and the guardian */
	pid_t guardian;		      /* 0 in the guardian itself */
	int lifeline;		      /* the guardian lets everything go when this closes */
};

int holds__start_guardian(struct holds *holds);
/* Lets every held process go. */
void holds__stop_guardian(struct holds *holds);

/* The guardian is patient for as long as we are busy with one process after another. */
void holds__set_working(struct holds *holds, bool working);

/* False if the process has since exited or exec'd. */
bool holds__is_current(const struct holds *holds, const struct hold *hold);
/* A pidfd for it, if it is. */
int holds__open(const struct holds *holds, const struct hold *hold);

/* Does from outside what the BPF programs do from inside. */
int holds__begin(const struct holds *holds, const struct hold *hold);

/* Whether the process is still held. Waits for a signal that is on its way. */
bool holds__in_force(const struct holds *holds, const struct hold *hold);
/* Whether it has been continued since, by the guardian or anyone else. */
bool holds__broken(const struct holds *holds, const struct hold *hold);
void holds__release(const struct holds *holds, const struct hold *hold);

/* Whether a process of this group, other than @except, is held. */
bool holds__any_in_group(const struct holds *holds, pid_t group, pid_t except);
