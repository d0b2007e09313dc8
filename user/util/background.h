/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stddef.h>

/*
 * For a forked child that must outlive us: puts it out of reach of what is meant for objsnoop, by
 * terminal, process group or name, and closes every descriptor but those in @kept.
 */
void become_background(const char *name, const int *kept, size_t count);
