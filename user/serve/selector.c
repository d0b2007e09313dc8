// SPDX-License-Identifier: BSD-2-Clause
#include "serve/selector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "target/procfs.h"
#include "util/log.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

static int compile(regex_t *pattern, const char *text)
{
	int status = regcomp(pattern, text, REG_EXTENDED | REG_ICASE | REG_NOSUB);
	char cause[128];

	if (status) {
		regerror(status, pattern, cause, sizeof(cause));
		return log_fail(-EINVAL,
				"--match '%s': %s; give a regular expression, as for pgrep -f",
				text, cause);
	}
	if (regexec(pattern, "", 0, NULL, 0))
		return 0;
	regfree(pattern);
	return log_fail(-EINVAL, "--match '%s' matches everything; if that is meant, give --all",
			text);
}

int selector__init(struct selector *selector, bool all, const char *const *patterns,
		   int pattern_count, const char *const *cgroups, int cgroup_count)
{
	*selector = (struct selector){ all, calloc(pattern_count + 1, sizeof(regex_t)), 0, cgroups,
				       cgroup_count };
	if (!selector->patterns)
		return log_fail(-ENOMEM, "out of memory");
	for (int i = 0; i < cgroup_count; i++) {
		const char *path = cgroups[i];

		path += strncmp(path, CGROUP_MOUNT, strlen(CGROUP_MOUNT)) ? 0
									  : strlen(CGROUP_MOUNT);
		if (!path[strspn(path, "/")])
			return log_fail(
				-EINVAL,
				"--cgroup '%s' holds every process; if that is meant, give --all",
				cgroups[i]);
	}
	for (; selector->pattern_count < pattern_count; selector->pattern_count++)
		if (compile(&selector->patterns[selector->pattern_count],
			    patterns[selector->pattern_count]))
			return -EINVAL;
	return 0;
}

void selector__clear(struct selector *selector)
{
	while (selector->pattern_count)
		regfree(&selector->patterns[--selector->pattern_count]);
	free(selector->patterns);
	selector->patterns = NULL;
}

bool in_cgroup(const char *text, const char *wanted)
{
	size_t length;

	if (!strncmp(wanted, CGROUP_MOUNT "/", strlen(CGROUP_MOUNT "/")))
		wanted += strlen(CGROUP_MOUNT);
	for (length = strlen(wanted); length && wanted[length - 1] == '/';)
		length--;
	for (const char *at = text; length && (at = memmem(at, strlen(at), wanted, length)); at++) {
		/* From inside a cgroup namespace, the root is some "/.." away. */
		bool from_root = at > text &&
				 (at[-1] == ':' || (at > text + 2 && !strncmp(at - 3, "/..", 3)));
		bool starts = *wanted == '/' ? from_root : at > text && at[-1] == '/';

		if (starts && (!at[length] || at[length] == '/' || at[length] == '\n'))
			return true;
	}
	return false;
}

static bool command_matches(const struct selector *selector, pid_t pid)
{
	char command[32768];
	ssize_t length = procfs__read(pid, "cmdline", command, sizeof(command));

	while (length > 0 && !command[length - 1])
		length--;
	for (ssize_t i = 0; i < length; i++)
		if (!command[i])
			command[i] = ' ';
	for (int i = 0; i < selector->pattern_count && length > 0; i++)
		if (!regexec(&selector->patterns[i], command, 0, NULL, 0))
			return true;
	return false;
}

static bool cgroup_matches(const struct selector *selector, pid_t pid)
{
	char text[8192];

	if (procfs__read(pid, "cgroup", text, sizeof(text)) <= 0)
		return false;
	for (int i = 0; i < selector->cgroup_count; i++)
		if (in_cgroup(text, selector->cgroups[i]))
			return true;
	return false;
}

bool selector__takes(const struct selector *selector, pid_t pid)
{
	return selector->all || (selector->cgroup_count && cgroup_matches(selector, pid)) ||
	       (selector->pattern_count && command_matches(selector, pid));
}
