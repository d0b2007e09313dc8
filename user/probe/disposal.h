/* SPDX-License-Identifier: BSD-2-Clause */
/* Closes the descriptors of uprobes, each of which makes its closer wait for RCU grace periods. */
#pragma once

#include <stddef.h>

/* Takes over the array. A few descriptors go to threads, and many to a process that outlives us. */
void dispose_of(int *fds, size_t count, size_t probes);
/* Waits for the threads. */
void disposal__wait(void);

/* Keeps every such process out of the kernel's way, until the result is closed. May be negative. */
int disposal__pause(void);
