/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdio.h>
#include <string.h>

#include "cli/grammar.h"

#define AT(member) offsetof(struct options, member)

#define CMD_LIVE (CMD_TARGETED | CMD_SERVE)
#define CMD_WRITING \
	(CMD_TOP | CMD_IDS | CMD_TRACE | CMD_REPORT | CMD_WATCH | CMD_INSPECT | CMD_HEAP)
#define CMD_ANY (CMD_NONE - 1)

/* clang-format off */
static const struct choice groupings[] = {
	{ "app", BY_APP }, { "line", BY_LINE }, { "function", BY_FUNCTION }, { "type", BY_TYPE },
	{ "pid", BY_PID }, { 0 },
};

static const struct choice sort_keys[] = {
	{ "born", SORT_BORN }, { "died", SORT_DIED }, { "bytes", SORT_BYTES },
	{ "alive", SORT_ALIVE }, { "alive-bytes", SORT_ALIVE_BYTES },
	{ "temporary", SORT_TEMPORARY }, { "freelist", SORT_FREELIST }, { "gc", SORT_GC }, { 0 },
};

static const struct choice findings[] = {
	{ "reuse", FAIL_ON_REUSE }, { "collision", FAIL_ON_COLLISION }, { 0 },
};

static const struct choice formats[] = {
	{ "text", FORMAT_TEXT }, { "json", FORMAT_JSON }, { "html", FORMAT_HTML },
	{ "pprof", FORMAT_PPROF }, { "folded", FORMAT_FOLDED }, { 0 },
};

static const struct choice shells[] = {
	{ "bash", SHELL_BASH }, { "zsh", SHELL_ZSH }, { "fish", SHELL_FISH }, { 0 },
};

const struct flag flags[] = {
	{ "pid", 'p', CMD_LIVE, VALUE_PIDS, AT(pids), "PID",
	  "Trace this running process; repeat it, or list several as in 1,2", NULL },
	{ "pid", 'p', CMD_ONE_PID, VALUE_PIDS, AT(pids), "PID",
	  "The process to look at", NULL },
	{ "match", 0, CMD_SERVE, VALUE_TEXTS, AT(matches), "PATTERN",
	  "Select processes whose command line matches this regular expression; repeatable", NULL },
	{ "cgroup", 0, CMD_SERVE, VALUE_TEXTS, AT(cgroups), "CGROUP",
	  "Select processes in this cgroup or below it; repeatable", NULL },
	{ "all", 0, CMD_SERVE, VALUE_NONE, AT(all), NULL,
	  "Select every Python process on the host", NULL },
	{ "listen", 0, CMD_SERVE, VALUE_TEXT, AT(listen), "ADDRESS:PORT",
	  "Where to listen (default 127.0.0.1:9753)", NULL },
	{ "no-children", 0, CMD_LIVE, VALUE_NONE, AT(no_children), NULL,
	  "Leave child processes out", NULL },

	{ "exact", 0, CMD_LIVE & ~CMD_WATCH, VALUE_NONE, AT(exact), NULL,
	  "See every event, through uprobes alone; slow, but writes no code of ours into the target", NULL },
	{ "exact", 0, CMD_WATCH, VALUE_NONE, AT(exact), NULL,
	  "Go on whatever it costs the target", NULL },
	{ "overhead", 0, CMD_TOP | CMD_RECORD | CMD_SERVE, VALUE_BUDGET, AT(overhead), "PCT",
	  "Sample so that probe hits cost this share of the target's CPU time (default 1)", NULL },
	{ "overhead", 0, CMD_IDS | CMD_WATCH, VALUE_BUDGET, AT(overhead), "PCT",
	  "On a running process, stop when probe hits cost this share of its CPU time (default 10)", NULL },
	{ "duration", 'd', CMD_LIVE, VALUE_DURATION, AT(duration), "TIME",
	  "Stop after this long; a launched program is left to finish untraced", NULL },
	{ "interval", 'i', CMD_TOP | CMD_IDS | CMD_RECORD | CMD_SERVE, VALUE_DURATION, AT(interval), "TIME",
	  "Time between reports (default 1s)", NULL },
	{ "app", 0, CMD_LIVE, VALUE_TEXTS, AT(app_paths), "PATH",
	  "Take the files under this path as app code too; repeatable", NULL },

	{ "type", 0, CMD_TRACE, VALUE_TEXTS, AT(types), "NAME",
	  "Show only objects of this type; repeatable", NULL },
	{ "type", 0, CMD_WATCH, VALUE_TEXTS, AT(types), "NAME",
	  "Watch the next instance of this type that is born", NULL },
	{ "type", 0, CMD_HEAP, VALUE_TEXTS, AT(types), "NAME",
	  "Find who holds the instances of this type; repeatable", NULL },
	{ "file", 0, CMD_TRACE, VALUE_TEXTS, AT(files), "GLOB",
	  "Show only events in these source files; repeatable", NULL },

	{ "reuses", 0, CMD_IDS | CMD_REPORT, VALUE_NONE, AT(reuses), NULL,
	  "Show reuses as well as collisions", NULL },
	{ "fail-on", 0, CMD_IDS, VALUE_CHOICE, AT(fail_on), "FINDING",
	  "Exit with status 3 on such a finding in app code", findings },
	{ "libraries", 0, CMD_IDS, VALUE_NONE, AT(libraries), NULL,
	  "Count findings in libraries too", NULL },
	{ "ignore", 0, CMD_IDS, VALUE_TEXTS, AT(ignores), "GLOB[:LINE]",
	  "Ignore findings that have either end here; repeatable", NULL },

	{ "leaks", 0, CMD_REPORT, VALUE_NONE, AT(leaks), NULL,
	  "Rank the lines whose survivors keep growing", NULL },
	{ "base", 0, CMD_REPORT, VALUE_TEXT, AT(base), "FILE",
	  "Compare with this older recording", NULL },
	{ "threshold", 0, CMD_REPORT, VALUE_PERCENT, AT(threshold), "PCT",
	  "With --base, exit with status 3 on a regression of more than this", NULL },
	{ "from", 0, CMD_REPORT, VALUE_OFFSET, AT(from), "TIME",
	  "Start this far into the recording", NULL },
	{ "to", 0, CMD_REPORT, VALUE_DURATION, AT(to), "TIME",
	  "End this far into the recording", NULL },
	{ "repair", 0, CMD_DOCTOR, VALUE_NONE, AT(repair), NULL,
	  "Take out what a killed objsnoop left in the process", NULL },

	{ "by", 0, CMD_TOP | CMD_REPORT, VALUE_CHOICE, AT(by), "GROUP",
	  "Group the rows; the default is the nearest line of app code", groupings },
	{ "sort", 0, CMD_TOP | CMD_REPORT, VALUE_CHOICE, AT(sort), "COLUMN",
	  "Order the rows; the default is by births", sort_keys },
	{ "rows", 'n', CMD_TOP | CMD_IDS | CMD_REPORT | CMD_WATCH | CMD_HEAP, VALUE_COUNT, AT(rows), "ROWS",
	  "Show at most this many rows", NULL },
	{ "values", 0, CMD_TRACE | CMD_WATCH | CMD_INSPECT | CMD_HEAP, VALUE_NONE, AT(values), NULL,
	  "Show the contents of strings and bytes, which may be secrets", NULL },
	{ "format", 'f', CMD_RECORD | CMD_REPORT, VALUE_CHOICE, AT(format), "FORMAT",
	  "What to write; the default follows the name of the output", formats },
	{ "json", 0, CMD_WRITING | CMD_DOCTOR, VALUE_NONE, AT(json), NULL,
	  "Write JSON Lines", NULL },
	{ "output", 'o', CMD_WRITING, VALUE_TEXT, AT(output), "FILE",
	  "Write to this file instead of standard output", NULL },
	{ "output", 'o', CMD_RECORD, VALUE_TEXT, AT(output), "FILE",
	  "The file to write", NULL },
	{ "force", 0, CMD_WRITING | CMD_RECORD, VALUE_NONE, AT(force), NULL,
	  "Overwrite the output file", NULL },

	{ "verbose", 'v', CMD_ANY | CMD_NONE, VALUE_NONE, AT(verbose), NULL,
	  "Say what objsnoop does, on standard error", NULL },
	{ "help", 'h', CMD_ANY | CMD_NONE, VALUE_NONE, AT(help), NULL,
	  "Show the help", NULL },
	{ "version", 'V', CMD_NONE, VALUE_NONE, AT(version), NULL,
	  "Show the version", NULL },
	{ "man", 0, CMD_NONE, VALUE_NONE, AT(man), NULL,
	  "Print the man page, in roff", NULL },
	{ "completions", 0, CMD_NONE, VALUE_CHOICE, AT(completions), "SHELL",
	  "Print the completion script for a shell", shells },
	{ 0 },
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(flags) <= MAX_FLAGS, "raise MAX_FLAGS");

bool flag__takes_path(const struct flag *flag)
{
	return flag->value_name &&
	       (strcmp(flag->value_name, "FILE") == 0 || strcmp(flag->value_name, "PATH") == 0);
}

bool flag__repeats(const struct flag *flag)
{
	return flag->kind == VALUE_TEXTS || flag->kind == VALUE_PIDS;
}

char *flag__choices(const struct flag *flag, const char *separator, char *out, size_t size)
{
	size_t used = 0;

	out[0] = '\0';
	for (const struct choice *choice = flag->choices; choice && choice->name && used < size;
	     choice++)
		used += snprintf(out + used, size - used, "%s%s", used ? separator : "",
				 choice->name);
	return out;
}
