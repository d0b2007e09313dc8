// SPDX-License-Identifier: BSD-2-Clause
#include "python/layouts.h"

#include <errno.h>
#include <string.h>

#define MAX_BUILDS 16
#define MAX_OFFSET (1 << 20)
#define PUBLISHED_COOKIE "xdebugpy"

struct both {
	struct py_layout layout;
	struct py_shapes shapes;
};

/* Each later kind overrides the earlier. */
enum row_kind {
	ROW_FIELD,
	ROW_DEBUG,
	ROW_PUBLISHED, /* not the value, but its place in _Py_DebugOffsets */
};

static const struct row {
	enum row_kind kind;
	u32 member;
	s32 values[MAX_BUILDS];
} rows[] = {
#define FIELD(member, ...) { ROW_FIELD, offsetof(struct both, member), { __VA_ARGS__ } },
#define DEBUG(member, ...) { ROW_DEBUG, offsetof(struct both, member), { __VA_ARGS__ } },
#define PUBLISHED(member, ...) { ROW_PUBLISHED, offsetof(struct both, member), { __VA_ARGS__ } },
#include "python/layouts_x86_64.inc"
};

static const struct py_opcodes opcodes[NEWEST_MINOR - OLDEST_MINOR + 1] = {
#define OPCODE(minor, number, name, cache_units)       \
	[(minor)-OLDEST_MINOR].names[number] = (name), \
	[(minor)-OLDEST_MINOR].caches[number] = (cache_units),
#include "python/opcodes.inc"
};

static int read_published(const struct py_build *build, s32 place, s32 *value)
{
	u64 published;

	if (place + sizeof(published) > build->published_size ||
	    memcmp(build->published, PUBLISHED_COOKIE, strlen(PUBLISHED_COOKIE)) != 0)
		return -EPROTO;
	memcpy(&published, (const char *)build->published + place, sizeof(published));
	if (published > MAX_OFFSET)
		return -EPROTO;
	*value = (s32)published;
	return 0;
}

static int take_published(struct both *both, const struct py_build *build, s32 place, s32 *member)
{
	bool column_is_free_threaded = both->layout.free_threaded;

	if (!build->published)
		both->layout.free_threaded = build->free_threaded;
	else if (read_published(build, place, member))
		return -EPROTO;
	return both->layout.free_threaded == column_is_free_threaded ? 0 : -ENOTSUP;
}

/* Fails with -ENOTSUP if the column is that of another build. */
static int fill(struct both *both, const struct py_build *build, int column)
{
	int err = 0;

	for (const struct row *row = rows; !err && row < rows + ARRAY_SIZE(rows); row++) {
		s32 *member = (s32 *)((char *)both + row->member);
		s32 value = row->values[column];

		if (row->kind == ROW_FIELD ||
		    (row->kind == ROW_DEBUG && build->debug && value != ABSENT))
			*member = value;
		else if (both->layout.minor != build->minor)
			err = -ENOTSUP;
		else if (row->kind == ROW_PUBLISHED && value != ABSENT)
			err = take_published(both, build, value, member);
	}
	return err;
}

int layouts__get(const struct py_build *build, struct py_layout *layout, struct py_shapes *shapes)
{
	struct both both = { 0 };
	int err = -ENOTSUP;

	if (build->minor < OLDEST_MINOR)
		return err;
	for (int column = 0; column < MAX_BUILDS && err == -ENOTSUP; column++)
		err = fill(&both, build, column);
	if (err)
		return err;
	both.layout.micro = build->micro;
	both.layout.interpreter_collecting = both.shapes.interpreter_gc + both.shapes.gc_collecting;
	*layout = both.layout;
	*shapes = both.shapes;
	return 0;
}

const struct py_opcodes *layouts__opcodes(int minor)
{
	return &opcodes[minor - OLDEST_MINOR];
}
