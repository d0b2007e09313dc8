# SPDX-License-Identifier: BSD-2-Clause
"""How far sampled figures are from exact counts of the same work."""

import estimates
from interpreters import WITH_LIBRARIES, find_python

# Higher than the default only to get the samples sooner.
OVERHEAD = 10

print("| Python | Workload | Samples | Births | Worst line | Worst hit rate | Temporaries |")
print("|---|---|--:|--:|--:|--:|--:|")
for python in filter(None, map(find_python, WITH_LIBRARIES)):
    for workload in estimates.WORKLOADS:
        errors = estimates.compare(python, workload, OVERHEAD)
        print(
            f"| {python.name} | {workload} | {errors.samples:,} | {errors.total:.1%} "
            f"| {errors.worst_line:.1%} of {errors.lines} lines "
            f"| {100 * errors.worst_hit_rate:.1f} points of {errors.types} types "
            f"| {100 * errors.temporaries:.1f} points |"
        )
