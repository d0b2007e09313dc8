/* SPDX-License-Identifier: BSD-2-Clause */
/* Streams a gzipped heap profile in pprof's format. The type is the leaf frame. */
#pragma once

#include <stdio.h>

#include "output/view.h"

enum pprof_value {
	PPROF_ALLOC_OBJECTS,
	PPROF_ALLOC_SPACE,
	PPROF_INUSE_OBJECTS,
	PPROF_INUSE_SPACE,
	PPROF_VALUES,
};

struct pprof_header {
	double time;	 /* Unix time */
	double duration; /* 0 unless every value is a change over that time */
	enum pprof_value shown;
	bool without_bytes; /* if they are not known */
};

struct pprof_sample {
	u32 stack;
	u32 type;
	s64 values[PPROF_VALUES];
	u32 service; /* names for labels, or 0 */
	u32 container;
};

struct pprof;

/* The other calls accept the NULL of a failure, and pprof__end() reports it. */
struct pprof *pprof__begin(FILE *out, const struct catalog *catalog,
			   const struct pprof_header *header);
void pprof__comment(struct pprof *pprof, const char *text);
void pprof__add(struct pprof *pprof, const struct pprof_sample *sample);
int pprof__end(struct pprof *pprof);

int pprof_report(FILE *out, const struct view *view);
