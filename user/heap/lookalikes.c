// SPDX-License-Identifier: BSD-2-Clause
/* Bulk reads clear nearly every sighting. Only the rest are worth opening a reader for. */
#include "heap/lookalikes.h"

#include <errno.h>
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
		addresses[i] = pool__address(&interpreter->layout, sightings[i].address);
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

/* Returns 1 for a lookalike. A pool that has been emptied may since serve another size. */
static int judge_with_gil(const struct interpreter *interpreter, struct reader **reader,
			  const struct sighting *sighting, u64 gc_link, const u64 *pool_words)
{
	const struct py_shapes *shapes = &interpreter->shapes;
	struct pool pool = { .address = pool__address(&interpreter->layout, sighting->address),
			     .words = pool_words };
	u64 block = sighting->address - sighting->prefix;
	bool astray = pool__parse(&pool, shapes, MAX_POOL) &&
		      sighting->address - pool.address < pool.size &&
		      !pool__has_block(&pool, shapes, block);
	bool may_be_address = header__may_be_address(&interpreter->layout, &sighting->header);
	struct object pointee;
	int err;

	if (!is_gc_link(gc_link) ||
	    (astray && !pool__has_block(&pool, shapes, block - BLOCK_ALIGNMENT)))
		return 1;
	if (!astray && !may_be_address)
		return 0;
	err = need_reader(interpreter, reader);
	if (err)
		return err;
	return (astray && reader__word(*reader, block - WORD) != DEBUG_PADDING) ||
	       (may_be_address && !object__read(*reader, sighting->header.words[0], &pointee));
}

static int mark_with_gil(const struct interpreter *interpreter, struct reader **reader,
			 struct sighting *sightings, u32 count)
{
	struct surroundings around;
	int err = read_surroundings(interpreter, sightings, count, &around);

	for (u32 i = 0; err >= 0 && i < count; i++) {
		err = judge_with_gil(interpreter, reader, &sightings[i], around.gc_links[i],
				     around.pools[i]);
		sightings[i].lookalike = err > 0;
	}
	free(around.gc_links);
	free(around.pools);
	return err < 0 ? err : 0;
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
