/* SPDX-License-Identifier: BSD-2-Clause */
/* Nets a watched object's refcount changes by line, and finds the lines that keep references. */
#pragma once

#include "model/catalog.h"
#include "model/refcount.h"
#include "util/table.h"

struct balance_key {
	u32 frame; /* the innermost */
	u32 app;   /* the nearest frame of app code */
};

struct balance_line {
	struct balance_key key;
	u64 increments;
	u64 decrements;
	u64 local_increments; /* for local variables, which the interpreter always releases */
	s64 extension_net;    /* of the changes made under an extension module */
	struct refcount_change rise; /* the one most likely to be a leak */
	struct refcount_change fall;

	/* Set by balance__settle(). */
	u64 kept;  /* references that no other line's releases account for */
	u64 spare; /* releases of references that predate the watch */
	bool tied; /* the counts would equally fit this line as the leak */
};

struct balance {
	struct table lines;
	u64 increments;
	u64 decrements;
};

static inline s64 balance_line__net(const struct balance_line *line)
{
	return (s64)(line->increments - line->decrements);
}

static inline const struct refcount_change *balance_line__example(const struct balance_line *line)
{
	return balance_line__net(line) < 0 ? &line->fall : &line->rise;
}

void balance__init(struct balance *balance);
void balance__clear(struct balance *balance);
int balance__add(struct balance *balance, const struct catalog *catalog,
		 const struct refcount_change *change);

/* Returns a copy of all the lines, the likeliest leak first, or NULL. Free it. */
struct balance_line *balance__settle(const struct balance *balance, const struct catalog *catalog);
