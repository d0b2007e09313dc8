/* SPDX-License-Identifier: BSD-2-Clause */
/* Any bytes are a line table, in each of the three formats. */
#include <stdlib.h>
#include <string.h>

#include "python/linetable.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct {
		s32 first_line;
		s32 offset;
	} start;

	if (size < sizeof(start))
		return 0;
	memcpy(&start, data, sizeof(start));
	for (int minor = 9; minor <= 11; minor++) {
		struct line_table table;

		if (line_table__decode(&table, data + sizeof(start), size - sizeof(start),
				       start.first_line, minor) ||
		    line_table__line(&table, start.offset) < 0)
			abort();
		line_table__clear(&table);
	}
	return 0;
}
