// SPDX-License-Identifier: BSD-2-Clause
#include "model/freelists.h"

#include <stdlib.h>
#include <string.h>

#include "types.h"

static const struct freelist freelists[] = {
#define FREELIST(minor, type, capacity, longest) { minor, type, capacity, longest },
#include "model/freelists.inc"
};

/* The table is that of the latest releases. Before 3.12.5, tuples of 20 are kept but never served.
 */
#define FIRST_3_12_WITH_LONGER_TUPLES 5
static const struct freelist early_tuples = { 12, "tuple", 2000, 19 };

const struct freelist *freelists_of(int minor, size_t *count)
{
	size_t first = 0, end;

	while (first < ARRAY_SIZE(freelists) && freelists[first].minor != minor)
		first++;
	for (end = first; end < ARRAY_SIZE(freelists) && freelists[end].minor == minor;)
		end++;
	*count = end - first;
	return freelists + first;
}

const struct freelist *freelist_of(const char *version, const char *type)
{
	const struct freelist *list;
	size_t count;
	char *rest;
	int minor;

	if (strncmp(version, "3.", 2) != 0)
		return NULL;
	minor = (int)strtol(version + 2, &rest, 10);
	if (minor == early_tuples.minor && strcmp(type, early_tuples.type) == 0 && *rest == '.' &&
	    strtol(rest + 1, NULL, 10) < FIRST_3_12_WITH_LONGER_TUPLES)
		return &early_tuples;
	list = freelists_of(minor, &count);
	for (size_t i = 0; i < count; i++)
		if (strcmp(list[i].type, type) == 0)
			return &list[i];
	return NULL;
}
