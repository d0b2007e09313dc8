/* SPDX-License-Identifier: BSD-2-Clause */
/* A leak's path has a new length in it at every look, which would fill the catalog in a day. */
#pragma once

#include "model/catalog.h"
#include "util/table.h"

/*
 * The name of @path. After the first minute, it is that of an earlier path which differs only in
 * its lengths, until @seconds has grown by a tenth. @shapes starts zeroed.
 */
u32 path_name(struct table *shapes, struct catalog *catalog, const char *path, double seconds);
