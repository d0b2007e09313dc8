/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "output/view.h"

/* One line for each stack and type, outermost frame first, with the figure of the view's order. */
int folded_report(FILE *out, const struct view *view);
