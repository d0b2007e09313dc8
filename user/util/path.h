/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <limits.h>

/*
 * Writes @path without its "." and ".." parts and doubled slashes, by the text alone, and returns
 * @out. Python names a script as it was typed, as in /srv/app/./main.py. A ".." that has nothing
 * before it is left out.
 */
char *tidy_path(const char *path, char out[PATH_MAX]);
