// SPDX-License-Identifier: BSD-2-Clause
/* Bulk reads clear nearly every sighting. Only the rest are worth opening a reader for. */
#include "heap/lookalikes.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "heap/mimalloc.h"
#include "heap/pool.h"
#include "heap/scan.h"

/* What lies around each sighting. */
struct surroundings {
	u64 *gc_links;
	u64 (*pools)[MAX_POOL_HEADER];
};

static int read_surroundings(const struct interpreter *interpreter,
			     const struct sighting *sightings, u32 count,
			     struct surroundings *around)
{
	u64 *addresses = calloc(count, sizeof(*addresses));
	int err = -ENOMEM;

	around->gc_links = calloc(count, sizeof(*around->gc_links));
	around->pools = calloc(count, sizeof(*around->pools));
	if (!addresses || !around->gc_links || !around->pools)
		goto out;
	for (u32 i = 0; i < count; i++)
		addresses[i] = sightings[i].collectable
				       ? sightings[i].address - interpreter->shapes.gc_header
				       : USER_SPACE_END;
	err = process__gather(interpreter->process, addresses, count, sizeof(*around->gc_links),
			      around->gc_links);
	for (u32 i = 0; i < count; i++)
		addresses[i] = sightings[i].own_block
				       ? pool__address(&interpreter->layout, sightings[i].address)
				       : USER_SPACE_END;
	if (!err)
		err = process__gather(interpreter->process, addresses, count,
				      sizeof(*around->pools), around->pools);
out:
	free(addresses);
	return err;
}

static int need_reader(const struct interpreter *interpreter, struct reader **reader)
{
	return *reader ? 0 : reader__open(interpreter, reader);
}

static bool has_block(const struct interpreter *interpreter, const struct pool *pool, u64 block)
{
	return !pool || pool__has_block(pool, &interpreter->shapes, block);
}

static bool is_doubtful(const struct interpreter *interpreter, const struct sighting *sighting,
			const struct pool *pool)
{
	return header__may_be_address(&interpreter->layout, &sighting->header) ||
	       !has_block(interpreter, pool, sighting->address - sighting->prefix) ||
	       (pool && sighting->collectable && pool->block_size < sighting->size);
}

/* A pool that has been emptied may since serve another size. */
static bool is_disproved(const struct interpreter *interpreter, struct reader *reader,
			 const struct sighting *sighting, const struct pool *pool)
{
	const struct py_type *type =
		reader__type(reader, header__type(&reader->layout, &sighting->header));
	u64 block = sighting->address - sighting->prefix;
	struct object pointee;

	if (header__may_be_address(&reader->layout, &sighting->header) &&
	    !object__read(reader, sighting->header.words[0], &pointee))
		return !is_on_gc_list(reader, sighting->address);
	/* The padding's first byte names the allocator's domain. */
	if (reader__word(reader, block - WORD) >> CHAR_BIT == DEBUG_PADDING >> CHAR_BIT)
		block -= BLOCK_ALIGNMENT;
	return !has_block(interpreter, pool, block) ||
	       (pool && type && is_too_small_for(type, pool->block_size));
}

static int mark_with_gil(const struct interpreter *interpreter, struct reader **reader,
			 struct sighting *sightings, u32 count)
{
	struct surroundings around;
	int err = read_surroundings(interpreter, sightings, count, &around);

	for (u32 i = 0; !err && i < count; i++) {
		struct sighting *sighting = &sightings[i];
		struct pool copy = { .address =
					     pool__address(&interpreter->layout, sighting->address),
				     .words = around.pools[i] };
		bool pooled = pool__parse(&copy, &interpreter->shapes, MAX_POOL) &&
			      sighting->address - copy.address < copy.size;
		const struct pool *pool = pooled ? &copy : NULL;

		sighting->lookalike = !is_gc_link(around.gc_links[i]);
		if (sighting->lookalike || !is_doubtful(interpreter, sighting, pool))
			continue;
		err = need_reader(interpreter, reader);
		sighting->lookalike = !err && is_disproved(interpreter, *reader, sighting, pool);
	}
	free(around.gc_links);
	free(around.pools);
	return err;
}

/* Here every death is seen, so the only question is whether a finalizer undid it. */
static int mark_without_gil(const struct interpreter *interpreter, struct reader **reader,
			    struct sighting *sightings, u32 count)
{
	struct mimalloc_page page = { 0 };
	int err = 0;

	for (u32 i = 0; !err && i < count; i++) {
		struct sighting *sighting = &sightings[i];

		if (!sighting->seen_dying || !sighting->collectable)
			continue;
		err = need_reader(interpreter, reader);
		sighting->lookalike =
			!err &&
			!mimalloc_page__holds(&page, *reader, sighting->address - sighting->prefix);
	}
	return err;
}

int lookalikes__mark(const struct interpreter *interpreter, struct sighting *sightings, u32 count)
{
	struct reader *reader = NULL;
	int err = 0;

	if (count && interpreter->layout.free_threaded)
		err = mark_without_gil(interpreter, &reader, sightings, count);
	else if (count)
		err = mark_with_gil(interpreter, &reader, sightings, count);
	reader__free(reader);
	return err;
}
