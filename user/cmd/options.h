/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line, parsed and checked. Its grammar is in cli/commands.c and cli/flags.c. */
#pragma once

#include <sys/types.h>

#include "model/rows.h"

enum exit_status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_TRIPPED,
};

enum fail_on {
	FAIL_ON_NOTHING,
	FAIL_ON_REUSE, /* collisions too */
	FAIL_ON_COLLISION,
};

enum report_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML,
	FORMAT_PPROF,
	FORMAT_FOLDED,
	FORMAT_UNSET,
};

enum shell {
	SHELL_NONE,
	SHELL_BASH,
	SHELL_ZSH,
	SHELL_FISH,
};

struct string_list {
	const char **items;
	int count;
};

struct options {
	const char *operand; /* OBJECT or FILE */
	pid_t *pids;
	int pid_count;
	char **command; /* what follows --, or NULL */
	bool no_children;

	bool exact;
	double overhead; /* in percent; 0 for the command's default */
	double duration; /* in seconds; 0 for no limit */
	double interval;
	struct string_list app_paths;

	const char *output;
	bool force;
	bool json;
	bool values;
	int rows; /* 0 for the default */
	enum grouping by;
	enum sort_key sort;

	bool reuses;
	bool libraries;
	enum fail_on fail_on;
	struct string_list ignores;

	struct string_list types;
	struct string_list files;

	enum report_format format;
	bool leaks;
	const char *base;
	double threshold; /* in percent; negative for none */
	double from;	  /* in seconds from the start of the recording */
	double to;	  /* 0 for its end */

	bool repair;

	const char *listen;
	struct string_list matches;
	struct string_list cgroups;
	bool all;

	bool verbose;
	bool help;
	bool version;
	bool man;
	enum shell completions;
};

/* Each returns the exit status. */
int cmd_top(const struct options *options);
int cmd_ids(const struct options *options);
int cmd_trace(const struct options *options);
int cmd_record(const struct options *options);
int cmd_report(const struct options *options);
int cmd_watch(const struct options *options);
int cmd_inspect(const struct options *options);
int cmd_heap(const struct options *options);
int cmd_serve(const struct options *options);
int cmd_doctor(const struct options *options);
