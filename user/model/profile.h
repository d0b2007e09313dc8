/* SPDX-License-Identifier: BSD-2-Clause */
/* What happened over a span of time: one interval, or many added up. Every output shows one. */
#pragma once

#include "event.h"
#include "model/catalog.h"
#include "util/table.h"

#define LIFETIME_BUCKETS 32 /* bucket n: under LIFETIME_UNIT_NS << n; the last has no limit */
#define LIFETIME_UNIT_NS 64ULL

/* Weighted, so already scaled up. A death counts in the cell of its birth. */
struct counts {
	u64 born;
	u64 died;
	u64 temporary;
	u64 freed_by_gc;
	u64 bytes;
	u64 freed_bytes;
	u64 freelist_births; /* that a freelist could have served */
	u64 freelist_hits;
	u64 samples;	      /* the events behind born and bytes */
	double born_variance; /* of the estimates: one heavy sample outweighs many light ones */
	double bytes_variance;
	u64 lifetimes[LIFETIME_BUCKETS];
};

struct cell_key {
	u32 stack;
	u32 type; /* a name */
	u32 pid;
};

struct cell {
	struct cell_key key;
	struct counts counts;
};

/* Calls of id() that had the same story. Stacks and names that do not apply are 0. */
struct id_key {
	u32 verdict; /* enum id_verdict */
	u32 flags;   /* FLAG_FREELIST_HIT, _FROM_SCAN, _IMMORTAL, _SMALL_INT, _INTERNED */
	u32 pid;
	u32 stack;
	u32 type;
	u32 before_stack; /* where the last tenant's id was asked for */
	u32 before_type;
	u32 died_stack;	 /* where it died, if that was seen */
	u32 stale_stack; /* where the stale int was made */
};

struct id_cell {
	struct id_key key;
	u64 calls;
	u64 id;	    /* the latest */
	u32 holder; /* a name: where the stale int is kept, as "a key in pricing.QUOTES" */
};

/* Who keeps the survivors of a cell alive. */
struct holder {
	struct cell_key key;
	u32 path; /* a name: "orders.AUDIT -> list[4,210] -> WSGIRequest" */
	u64 example;
};

struct collections {
	u64 count;
	u64 pause_ns;
	u64 longest_ns;
};

enum mode {
	MODE_EXACT,
	MODE_SAMPLED,
	MODE_IDS, /* every id() call through the gate, and no births */
};

/* What a span cannot tell. Outputs show such figures as null or blank, never as 0. */
enum unknown {
	UNKNOWN_BYTES = 1 << 0,
	UNKNOWN_FREELIST = 1 << 1,
	UNKNOWN_GC = 1 << 2,
	UNKNOWN_ID_TOTALS = 1 << 3,  /* addresses were thinned, so id figures are lower bounds */
	UNKNOWN_EARLY_IDS = 1 << 4,  /* a process was already running at the attach */
	UNKNOWN_LAST_ALIVE = 1 << 5, /* a process was gone before its last reading */
	UNKNOWN_BUFFERS = 1 << 6,    /* bytes cover objects alone */
	UNKNOWN_JIT_LINES = 1 << 7,  /* compiled code does not say which line it is on */
	UNKNOWN_FORKED_IDS = 1 << 8, /* app code took ids and then forked */
};

struct process_info {
	u32 pid;
	u32 name;    /* a name */
	u32 version; /* a name */
	u32 service; /* names that only `serve` gives */
	u32 container;
	bool running;
	bool waiting; /* for a first object, without which the gate cannot start */
	u64 rss;
	u64 cpu_ns;   /* of this span, as are the next three */
	u64 probe_ns; /* our estimate of what probe hits took of it */
	u64 gate_ns;  /* and of the gate's fixed cost */
	u64 losses[LOSS_COUNT];
	struct collections collections[GENERATIONS];
};

struct profile {
	enum mode mode;
	u32 unknown;
	double start; /* Unix time */
	double seconds;
	struct table cells;	/* of struct cell */
	struct table ids;	/* of struct id_cell */
	struct table holders;	/* of struct holder */
	struct table processes; /* of struct process_info */
};

void profile__init(struct profile *profile, enum mode mode);
void profile__clear(struct profile *profile);

/* Extends @total by the span that follows it. */
int profile__add(struct profile *total, const struct profile *next);

/* Adds the figures that are of a span. */
void process_info__add_span(struct process_info *sum, const struct process_info *more);

/* All processes added up. The rss is that of those running, or of all if none is. */
struct process_info profile__usage(const struct profile *profile);
u64 profile__lost(const struct profile *profile);
bool profile__exact(const struct profile *profile);

const char *loss_name(enum loss loss);

/* False for "<held from C>" and its like, and for no path at all. */
bool holder__is_named(const struct holder *holder, const struct catalog *catalog);
/* A look that lost its way in a changing heap does not undo a better one that @total has. */
void profile__keep_named_holders(struct profile *next, const struct profile *total,
				 const struct catalog *catalog);

void counts__add(struct counts *sum, const struct counts *more);
/* 0 if nothing has died. */
double counts__median_lifetime_ns(const struct counts *counts);

/* Over a span that does not start at the attach, these two are the change, and may be negative. */
static inline s64 counts__alive(const struct counts *counts)
{
	return (s64)(counts->born - counts->died);
}

static inline s64 counts__alive_bytes(const struct counts *counts)
{
	return (s64)(counts->bytes - counts->freed_bytes);
}
