/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "types.h"

/*
 * An estimate of what the gate has added to @cpu_ns, beside the @probe_ns that its hits were timed
 * at. It is @lean unless the allocator hooks are in all the time.
 */
u64 estimate_gate_cost(u64 births, u64 cpu_ns, u64 probe_ns, bool lean);
