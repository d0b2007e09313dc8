// SPDX-License-Identifier: BSD-2-Clause
#include "gate/cost.h"

#include <math.h>

/* Typical of what tests/bench/overhead.py finds. */
#define COLD_BIRTH_NS 14.0
#define MOST_FOR_BIRTHS 0.055 /* of the program's own time */
#define HOOKED_BIRTH_NS 4.5
#define MOST_FOR_CACHES 0.025

/* What is rare finds the caches cold and costs @cold_ns. The more of it, the less for each. */
static double warming(double cold_ns, double most_ns)
{
	return cold_ns > 0 ? cold_ns * most_ns / (cold_ns + most_ns) : 0;
}

u64 estimate_gate_cost(u64 births, u64 cpu_ns, u64 probe_ns, bool lean)
{
	double own_ns = fmax((double)cpu_ns - (double)probe_ns, 0);
	double passing = warming((double)births * COLD_BIRTH_NS, own_ns * MOST_FOR_BIRTHS);
	/* The program fetches again what a probe hit has pushed out of the caches. */
	double refetching = warming((double)probe_ns, own_ns * MOST_FOR_CACHES);

	return (u64)(passing + refetching + (lean ? 0 : (double)births * HOOKED_BIRTH_NS));
}
