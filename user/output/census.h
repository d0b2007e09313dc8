/* SPDX-License-Identifier: BSD-2-Clause */
/* The report of `objsnoop heap`. */
#pragma once

#include <stdio.h>

#include "model/census.h"

/* @rows is 0 for the format's default. */
int text_census(FILE *out, const struct census *census, size_t rows);
int json_census(FILE *out, const struct census *census, size_t rows);
