// SPDX-License-Identifier: BSD-2-Clause
#include "model/names.h"

#include <fnmatch.h>
#include <string.h>

bool type_matches(const char *pattern, const char *type)
{
	const char *pattern_dot = strrchr(pattern, '.');
	const char *type_dot = strrchr(type, '.');

	if (!strcmp(pattern, type) || !fnmatch(pattern, type, FNM_CASEFOLD))
		return true;
	if (type_dot)
		return !fnmatch(pattern, type_dot + 1, FNM_CASEFOLD);
	return pattern_dot && !strcmp(pattern_dot + 1, type);
}
