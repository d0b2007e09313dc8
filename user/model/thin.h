/* SPDX-License-Identifier: BSD-2-Clause */
/* Bounds a ledger of samples: survivors of one cell are merged at random, which adds no bias. */
#pragma once

#include "model/ledger.h"

/* Merges the lightest first, until at most @count are left or no two are alike. */
int ledger__thin(struct ledger *ledger, u32 count, unsigned short random[3]);
