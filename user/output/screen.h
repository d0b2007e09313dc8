/* SPDX-License-Identifier: BSD-2-Clause */
/* The full screen of `objsnoop top`. The caller runs the event loop. */
#pragma once

#include "output/spool.h"
#include "output/view.h"

struct screen;

/* Takes over this thread's messages, but not yet the terminal. @spool may be NULL. */
int screen__new(const struct view *view, struct spool *spool, struct screen **screen);
/* Restores the terminal, then prints the messages that came meanwhile. */
void screen__free(struct screen *screen);

/* The first call takes the terminal. */
int screen__draw(struct screen *screen);

/* The view's total already includes @interval. */
int screen__add_interval(struct screen *screen, const struct profile *interval);

/* Acts on the keys that are waiting. False when the user quits or the terminal is gone. */
bool screen__read_keys(struct screen *screen);
