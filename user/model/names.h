/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdbool.h>

/* A C type is named with its module and a class without, and people write either. */
bool type_matches(const char *pattern, const char *type);
