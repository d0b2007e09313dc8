/* SPDX-License-Identifier: BSD-2-Clause */
/* The findings of `objsnoop doctor`, printed as they are made. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "output/format.h"
#include "output/jsonl.h"

struct interpreter;
struct sites;

enum health {
	HEALTH_OK,
	HEALTH_WARNING, /* tracing works, with a limit */
	HEALTH_FAILED,
	HEALTH_COUNT,
};

/* What to do about a check that is not well. Any part may be NULL. */
struct remedy {
	const char *fix;
	const char *docker;
	const char *kubernetes;
};

struct checkup {
	FILE *out;
	struct jsonl *json; /* NULL for text */
	pid_t pid;	    /* of the process being checked, or 0 for the host */
	int counts[HEALTH_COUNT];
	struct phrase said; /* the last message of the code under test */
};

/* From now on, messages become the evidence of checkup__said(). */
void checkup__begin(struct checkup *checkup);
/* Prints the verdict. */
int checkup__end(struct checkup *checkup);

void checkup__turn_to(struct checkup *checkup, pid_t pid);

void checkup__ok(struct checkup *checkup, const char *name, const char *format, ...) PRINTF_LIKE(3);
void checkup__add(struct checkup *checkup, const char *name, enum health health, const char *found,
		  struct remedy remedy);
/* Reports @err by the message that came with it, whose second half is the fix unless @remedy is. */
void checkup__said(struct checkup *checkup, const char *name, enum health health, int err,
		   struct remedy remedy);

void check_host(struct checkup *checkup);
void check_process(struct checkup *checkup, pid_t pid, bool repair);
void check_leftovers(struct checkup *checkup, struct interpreter *interpreter,
		     const struct sites *sites, bool repair);
