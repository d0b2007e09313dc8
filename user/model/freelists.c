// SPDX-License-Identifier: BSD-2-Clause
#include "model/freelists.h"

#include <string.h>

#include "types.h"

static const struct freelist freelists[] = {
#define FREELIST(minor, type, capacity, longest) { minor, type, capacity, longest },
#include "model/freelists.inc"
};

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

const struct freelist *freelist_of(int minor, const char *type)
{
	size_t count;
	const struct freelist *list = freelists_of(minor, &count);

	for (size_t i = 0; i < count; i++)
		if (strcmp(list[i].type, type) == 0)
			return &list[i];
	return NULL;
}
