/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds a launched program's output while the screen is up. The program gets a terminal of its own,
 * served by a relay process, so its output comes through even if objsnoop is killed.
 */
#pragma once

#include <stddef.h>

struct spool;

/* Call it before any thread is started or any descriptor opened that must not outlive us. */
int spool__new(struct spool **spool);

/* Returns once all that the program has written so far is on the real terminal. */
void spool__free(struct spool *spool);

/* For the program's standard streams. Valid until the release. */
int spool__terminal(const struct spool *spool);

/* The last of the output, as it was written. Returns its length. */
size_t spool__tail(const struct spool *spool, char *out, size_t size);

void spool__send_line(struct spool *spool, const char *line);

/* Replays the output, and from then on passes output and keyboard input straight through. */
void spool__release(struct spool *spool);
