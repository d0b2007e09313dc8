/* SPDX-License-Identifier: BSD-2-Clause */
/* The report of `objsnoop inspect`. */
#pragma once

#include <stdio.h>

#include "model/inspection.h"

int text_inspection(FILE *out, const struct inspection *inspection);
int json_inspection(FILE *out, const struct inspection *inspection);
