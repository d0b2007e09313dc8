/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The traced objects of one process, by address. Each leaves the ledger exactly once, so that
 * born = died + alive on every row: only where and when an object died may be unknown.
 */
#pragma once

#include "model/profile.h"

struct tenant {
	u64 address;
	u64 size;
	u64 born_ns;
	u32 clock; /* the low half of its birth's */
	u32 stack;
	u32 type;	/* a name */
	u32 type_check; /* from the type's address */
	u32 weight;
	bool buffer : 1;
	bool moving : 1;
	bool has_finalizer : 1; /* so it may outlive a death, or die without one that we see */
	bool dying : 1;		/* its death is seen, and stands unless the finalizer revives it */
	bool temporary : 1;	/* this and the next two describe that death */
	bool by_gc : 1;
	bool seen_alive : 1; /* since that death, which may mean no more than that the finalizer
				runs */
	bool collectable : 1;
	bool own_block : 1;
	u8 lifetime_bucket;
	u8 prefix; /* bytes of its block that come before it */
};

struct ledger_hooks {
	void *ctx;
	/* A death, as soon as it is known. @cause is NULL if a look at the header showed it. */
	void (*died)(void *ctx, const struct tenant *tenant, const struct event *cause, u32 flags,
		     u64 time);
	/* The address is no longer followed. */
	void (*dropped)(void *ctx, const struct tenant *tenant);
};

struct ledger {
	struct table tenants;
	struct profile *profile; /* that takes the counts */
	struct ledger_hooks hooks;
	u32 pid;
	u64 clock;
	u64 lost; /* for want of memory */
	u64 latest_address;
	u64 latest_ns;
};

/* What an event's ids mean. */
struct origin {
	u32 stack;
	u32 type;
	u64 type_address;
};

void ledger__init(struct ledger *ledger, struct profile *profile, u32 pid,
		  const struct ledger_hooks *hooks);

/* Every tenant dies, as the memory of its process is gone. */
void ledger__end_all(struct ledger *ledger, u64 now);

/* Counts the deaths that were still open to doubt, and forgets the survivors. */
void ledger__close(struct ledger *ledger);

/* Takes a birth, buffer, death, move, resize or freelist miss. The first two need an @origin. */
void ledger__apply(struct ledger *ledger, const struct event *event, const struct origin *origin);

struct tenant *ledger__find(const struct ledger *ledger, u64 address);

/* Whether @type_address is that of the tenant's type. */
bool tenant__has_type(const struct tenant *tenant, u64 type_address);

/*
 * Whether a look at the header can settle anything. It cannot while a thread may still be in the
 * middle of the tenant's birth, death or resize.
 */
bool ledger__can_judge(const struct ledger *ledger, struct tenant *tenant, u64 now);

/* What a look at the header showed. @flags may say FLAG_BY_GC. */
void ledger__found_dead(struct ledger *ledger, struct tenant *tenant, u32 flags, u64 now);
void ledger__found_alive(struct tenant *tenant, bool last_look);

/*
 * Makes @kept stand for @dropped too. They must be of one cell, whose counts then stay right.
 * Choose between them at random, in proportion to their weights.
 */
void ledger__merge(struct ledger *ledger, struct tenant *kept, struct tenant *dropped);
