// SPDX-License-Identifier: BSD-2-Clause
#include "model/path_names.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define FRESH_SECONDS 60
#define STALENESS 1.1

struct shape {
	u64 hash;
	double seconds;
	u32 name;
};

static u64 hash_without_lengths(const char *path)
{
	u64 hash = 0;

	while (*path) {
		size_t length = strcspn(path, "[");

		length += path[length] == '[';
		hash = XXH64(path, length, hash);
		path += length + strspn(path + length, "0123456789,");
	}
	return hash;
}

u32 path_name(struct table *shapes, struct catalog *catalog, const char *path, double seconds)
{
	u64 hash = hash_without_lengths(path);
	struct shape *shape;

	if (!shapes->item_size)
		*shapes = TABLE_OF(struct shape, hash);
	shape = seconds > FRESH_SECONDS ? table__get(shapes, &hash) : NULL;
	if (!shape)
		return catalog__add_name(catalog, path);
	if (seconds > shape->seconds * STALENESS)
		*shape = (struct shape){ hash, seconds, catalog__add_name(catalog, path) };
	return shape->name;
}
