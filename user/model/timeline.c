// SPDX-License-Identifier: BSD-2-Clause
#include "model/timeline.h"

#include <errno.h>
#include <stdlib.h>

void timeline__clear(struct timeline *timeline)
{
	free(timeline->moments);
	free(timeline->changes);
	table__clear(&timeline->holders);
	*timeline = (struct timeline){ 0 };
}

int survivors__add(struct table *table, const struct cell_key *key, s64 objects, s64 bytes)
{
	struct survivors *sum;

	if (!objects && !bytes)
		return 0;
	sum = table__get(table, key);
	if (!sum)
		return -ENOMEM;
	sum->objects += objects;
	sum->bytes += bytes;
	if (!sum->objects && !sum->bytes)
		table__remove(table, sum);
	return 0;
}

int survivors__add_interval(struct table *table, const struct profile *interval)
{
	const struct cell *cell;

	table__for_each(&interval->cells, cell)
		if (survivors__add(table, &cell->key, counts__alive(&cell->counts),
				   counts__alive_bytes(&cell->counts)))
			return -ENOMEM;
	return 0;
}

int survivors__drop(struct table *table, u32 pid, struct table *changes)
{
	for (u32 i = table->count; i--;) {
		struct survivors *gone = table__at(table, i);

		if (gone->key.pid != pid)
			continue;
		if (changes && survivors__add(changes, &gone->key, -gone->objects, -gone->bytes))
			return -ENOMEM;
		table__remove(table, gone);
	}
	return 0;
}
