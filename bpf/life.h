/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Tells from the writes to one refcount whether they still concern the same object. */
#pragma once

#include "alive.h"

#define COUNT_UNKNOWN (-1)

enum life_stage {
	LIFE_ALIVE,
	LIFE_DYING, /* at zero, but a finalizer may yet revive it */
	LIFE_DEAD,
	LIFE_RESIZED, /* which makes a new object, in the same place */
	LIFE_IMMORTAL,
};

struct life {
	u64 object;
	s64 count;
	u32 stage;
	bool has_finalizer;
	bool has_gc_header;
	bool resizable;
	bool newborn; /* the birth's own store of 1 may be still to come */
};

/* Memory just after a write. */
struct life_write {
	u64 gc_next;
	u64 gc_previous;
	struct object_header header;
	bool stored_one; /* the instruction ends in that constant */
};

static inline bool life__over(const struct life *life)
{
	return life->stage > LIFE_DYING;
}

/*
 * Both a finalizer and the next tenant's birth store 1 over the 0. But an object is tracked while
 * it is finalized and never at its birth, and one that has no GC header has its count overwritten
 * by the allocator in between.
 */
static inline bool life__revived(const struct life *life, const struct life_write *write, s64 count)
{
	return count == 1 && (!life->has_gc_header || write->gc_next);
}

static inline bool life__may_revive(const struct life *life, const struct life_write *write)
{
	return life->has_finalizer && !(u32)write->header.words[0] &&
	       !(life->has_gc_header && write->gc_previous & GC_FINALIZED);
}

/* Moves @life on, and returns the change of the count. */
static inline s64 life__step(struct life *life, const struct py_layout *layout,
			     const struct life_write *write)
{
	const struct object_header *header = &write->header;
	/* The compiler may drop the store of 0 when a free list's link is about to replace it. */
	s64 count = header__counts(layout, header, life->object) ? (u32)header->words[0] : 0;
	s64 before = life->count;

	if (life__over(life))
		return 0;
	if (life->stage == LIFE_DYING) {
		life->stage = life__revived(life, write, count) ? LIFE_ALIVE : LIFE_DEAD;
		count = life->stage == LIFE_ALIVE;
	} else if (!count) {
		life->stage = life__may_revive(life, write) ? LIFE_DYING : LIFE_DEAD;
	} else if (header__immortal(layout, header)) {
		life->stage = LIFE_IMMORTAL;
		count = before;
	} else if (life->resizable && !life->newborn && write->stored_one && before == 1 &&
		   count == 1) {
		life->stage = LIFE_RESIZED;
	}
	life->newborn = false;
	life->count = count;
	return before == COUNT_UNKNOWN ? 0 : count - before;
}
