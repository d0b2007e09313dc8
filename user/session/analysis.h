/* SPDX-License-Identifier: BSD-2-Clause */
/* What a session has learnt of each interpreter's file. Workers share one file, and so one search.
 */
#pragma once

#include <pthread.h>

#include "util/table.h"

struct gate_plan;
struct interpreter;
struct session_config;
struct sites;

struct analyses {
	const struct session_config *config;
	struct table by_file;
	pthread_t thread;
	bool working_ahead;
};

void analyses__init(struct analyses *analyses, const struct session_config *config);
void analyses__clear(struct analyses *analyses);

/* Starts on the file of the first process named, while the caller loads the BPF programs. */
void analyses__work_ahead(struct analyses *analyses);

int analyses__sites(struct analyses *analyses, const struct interpreter *interpreter,
		    const struct sites **sites);
/* Call analyses__sites() first. */
int analyses__plan(struct analyses *analyses, const struct interpreter *interpreter,
		   const struct gate_plan **plan);
