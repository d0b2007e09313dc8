/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "model/fleet.h"

/* Figures about objsnoop itself. */
struct own_usage {
	u64 cpu_ns;
	u64 rss;
	u64 refused; /* Python processes that could not be traced */
};

/* In Prometheus's text format. docs/serve.md lists the metrics. */
void prometheus_metrics(FILE *out, const struct catalog *catalog, const struct fleet *fleet,
			const struct own_usage *own);
