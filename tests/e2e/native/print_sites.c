/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints, as JSON, the sites of the Python in the process that its argument names. */
#include <stdio.h>
#include <stdlib.h>

#include "python/interpreter.h"
#include "sites/sites.h"

static const char *const kinds[] = {
	[SITE_BIRTH] = "birth", [SITE_DEATH] = "death",	      [SITE_MALLOC] = "malloc",
	[SITE_AUDIT] = "audit", [SITE_SHUTDOWN] = "shutdown",
};

int main(int argc, char **argv)
{
	struct interpreter *python;
	struct sites *sites;

	if (argc != 2 || interpreter__open(atoi(argv[1]), &python) ||
	    sites__find_with(python->binary, &python->layout, SITES_BUFFERS, &sites))
		return 1;
	printf("{\"unexplained\": %u, \"hook\": %llu, \"id_event\": %llu, \"sites\": [",
	       sites->unexplained + sites->unexplained_allocations, sites->hook, sites->id_event);
	for (size_t i = 0; i < sites->count; i++) {
		const struct site *site = &sites->list[i];
		u8 kind = site->meaning.kind;

		printf("%s{\"kind\": \"%s\", \"address\": %llu, \"call\": %llu, \"offset\": %lld}",
		       i ? ", " : "",
		       kind < ARRAY_SIZE(kinds) && kinds[kind] ? kinds[kind] : "other",
		       site->address, site->guard.call,
		       binary__file_offset(python->binary, site->address));
	}
	puts("]}");
	return 0;
}
