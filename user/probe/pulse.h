/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps a heartbeat going while the main thread is inside a slow system call. */
#pragma once

#include "types.h"

struct pulse;

/* NULL if no thread can be started. */
struct pulse *pulse__new(u64 *heartbeat);
void pulse__free(struct pulse *pulse);

/* It beats only while @on, and for a few seconds at most. */
void pulse__set(struct pulse *pulse, bool on);
