/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The stream for a session's reports. An old file is kept until there is something to replace it
 * with, and a reader that has stopped reading, as a pager does, cannot keep the probes in.
 */
#pragma once

#include <stdio.h>

#include "session/session.h"

/*
 * Takes over @file, and returns it as it is if it needs no such care, or NULL for want of memory.
 * @session must be set by the first write, and last until the stream is closed.
 */
FILE *outlet__open(FILE *file, bool replace, struct session *const *session);
