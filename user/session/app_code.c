/* SPDX-License-Identifier: BSD-2-Clause */
#include "session/app_code.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "target/procfs.h"
#include "util/path.h"

#define LAUNCHER_LINES 40

bool runs_inline_program(const struct process *process)
{
	char words[4096];
	ssize_t length = read_text_at(process__dir(process), "cmdline", words, sizeof(words));
	const char *end = words + (length > 0 ? length : 0);

	for (const char *word = words; word < end && (word += strlen(word) + 1) < end;) {
		if (word[0] != '-' || word[1] == 'm')
			return false;
		if (word[1 + strspn(word + 1, "bBdEiIOPqRsSuvx")] == 'c')
			return true;
		if (!strcmp(word, "-W") || !strcmp(word, "-X"))
			word += strlen(word) + 1;
	}
	return false;
}

static bool is_under(const char *file, const char *path)
{
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		length--;
	return !strncmp(file, path, length) && (file[length] == '/' || !file[length]);
}

static bool is_named(const struct app_code *app_code, const char *file)
{
	char real[PATH_MAX];

	for (int i = 0; i < app_code->path_count; i++)
		if (is_under(file, app_code->paths[i]) ||
		    (realpath(app_code->paths[i], real) && is_under(file, real)))
			return true;
	return false;
}

static bool matches_any(const char *file, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, file, 0))
			return true;
	return false;
}

/* The script that an installer writes for a package's command would get the blame for all. */
static bool is_launcher(const struct app_code *app_code, const char *file)
{
	if (fnmatch("*/bin/*", file, 0) || !fnmatch("*.py", file, 0) || !app_code->source)
		return false;
	for (int number = 1; number <= LAUNCHER_LINES; number++) {
		const char *line = source_reader__line(app_code->source, file, number);

		if (!line)
			break;
		if (strstr(line, "sys.argv[0] = ") &&
		    (strstr(line, "-script") || strstr(line, ".exe") || strstr(line, "[:-11]")))
			return true;
	}
	return false;
}

bool app_code__includes(const struct app_code *app_code, const char *file)
{
	static const char *const installed[] = {
		"*/site-packages/*",	    "*/dist-packages/*",     "*/lib/python3.[0-9]*/*",
		"*/lib64/python3.[0-9]*/*", "*/python3[0-9]*.zip/*", NULL,
	};
	static const char *const typed[] = { "<stdin>*", "<stdin-*", "<python-input*",
					     "<ipython-input*", NULL };
	char tidy[PATH_MAX];

	if (is_named(app_code, tidy_path(file, tidy)))
		return true;
	/* Frozen modules, and code that libraries such as dataclasses generate. */
	if (file[0] == '<')
		return matches_any(file, typed) ||
		       (app_code->inline_program && !strcmp(file, "<string>"));
	return !matches_any(tidy, installed) && !is_launcher(app_code, file);
}
