/* SPDX-License-Identifier: BSD-2-Clause */
/* The columns that a table of rows can have, in text and on the screen. */
#pragma once

#include "output/grid.h"
#include "output/view.h"

enum column {
	COLUMN_END,
	COLUMN_BORN,
	COLUMN_DIED,
	COLUMN_BYTES,
	COLUMN_BORN_RATE,
	COLUMN_DIED_RATE,
	COLUMN_BYTES_RATE,
	COLUMN_ALIVE,
	COLUMN_ALIVE_BYTES,
	COLUMN_GROWTH,
	COLUMN_LIFE,
	COLUMN_TEMPORARY,
	COLUMN_HITS,
	COLUMN_MISSES,
	COLUMN_HIT_RATE,
	COLUMN_GC,
	COLUMN_PID,
	COLUMN_TYPE,
	COLUMN_PLACE,
	COLUMN_VIA,
	COLUMN_HOLDER,
	COLUMN_EXAMPLE,
};

/* Fills an empty grid with the first @limit of @rows. @columns ends with COLUMN_END. */
void grid__add_rows(struct grid *grid, const struct view *view, const enum column *columns,
		    const struct rows *rows, size_t limit);

/* Empty where the figure is unknown or does not apply. */
struct phrase column_text(const struct view *view, enum column column, const struct row *row);

/* Collections and their pauses, by generation. It stays empty if there were none. */
void grid__add_collections(struct grid *grid, const struct view *view);

void grid__add_id_sites(struct grid *grid, const struct view *view, const struct id_site *sites,
			size_t count);

/* "small int", "interned string", "immortal", or NULL. */
const char *shared_label(u32 flags);
