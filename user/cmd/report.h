/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "cmd/options.h"

/* That of -f, or the one that the name of -o implies, or FORMAT_UNSET. */
enum report_format report_format_of(const struct options *options);
