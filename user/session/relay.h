/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Hands intervals to a thread of their own, so that a slow disk or client never holds up tracing.
 * That thread has its own copy of the catalog. Intervals that come while it is busy are added up.
 */
#pragma once

#include "model/catalog.h"
#include "model/profile.h"

struct relay;
struct event_base;

/* Runs on the relay's thread. After an error it is not called again. */
typedef int relay_hook(void *ctx, const struct catalog *catalog, const struct profile *interval);

int relay__new(relay_hook *hook, void *ctx, struct relay **relay);
void relay__free(struct relay *relay);

/* These two belong to the relay's thread between relay__start() and relay__finish(). */
struct event_base *relay__loop(struct relay *relay);
struct catalog *relay__catalog(struct relay *relay);

int relay__start(struct relay *relay);
/* Returns the hook's error, if it has had one. */
int relay__send(struct relay *relay, const struct catalog *catalog, const struct profile *interval);
/* Waits until all that was sent is handled, and ends the thread. Returns the hook's error. */
int relay__finish(struct relay *relay);
