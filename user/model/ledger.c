/* SPDX-License-Identifier: BSD-2-Clause */
#include "model/ledger.h"

#include <math.h>

#define SETTLE_NS (NS_PER_SECOND / 10) /* by then a thread has left the probe of its last event */

void ledger__init(struct ledger *ledger, struct profile *profile, u32 pid,
		  const struct ledger_hooks *hooks)
{
	*ledger = (struct ledger){
		.tenants = TABLE_OF(struct tenant, address),
		.profile = profile,
		.hooks = hooks ? *hooks : (struct ledger_hooks){ 0 },
		.pid = pid,
	};
}

struct tenant *ledger__find(const struct ledger *ledger, u64 address)
{
	return table__find(&ledger->tenants, &address);
}

static u32 type_check(u64 type_address)
{
	return (u32)(type_address >> 3) ^ (u32)(type_address >> 35);
}

bool tenant__has_type(const struct tenant *tenant, u64 type_address)
{
	return tenant->type_check == type_check(type_address);
}

static struct counts *counts_of(struct ledger *ledger, const struct tenant *tenant)
{
	static struct counts discarded;
	struct cell_key key = { tenant->stack, tenant->type, ledger->pid };
	struct cell *cell = table__get(&ledger->profile->cells, &key);

	if (cell)
		return &cell->counts;
	ledger->lost++;
	return &discarded;
}

static u8 lifetime_bucket(u64 born_ns, u64 died_ns)
{
	u64 units = died_ns > born_ns ? (died_ns - born_ns) / LIFETIME_UNIT_NS : 0;
	int bucket = units ? 64 - __builtin_clzll(units) : 0;

	return bucket < LIFETIME_BUCKETS ? bucket : LIFETIME_BUCKETS - 1;
}

/* @clock counts the births up to the death, or up to a moment at which it had happened. */
static void note_death(struct ledger *ledger, struct tenant *tenant, const struct event *cause,
		       u32 flags, u64 clock, u64 time)
{
	tenant->dying = true;
	tenant->seen_alive = false;
	tenant->temporary = (u32)clock - tenant->clock <= TEMPORARY_BIRTHS;
	tenant->by_gc = flags & FLAG_BY_GC;
	tenant->lifetime_bucket = lifetime_bucket(tenant->born_ns, time);
	if (ledger->hooks.died && !tenant->buffer)
		ledger->hooks.died(ledger->hooks.ctx, tenant, cause, flags, time);
}

static void count_death(struct ledger *ledger, const struct tenant *tenant)
{
	struct counts *counts = counts_of(ledger, tenant);

	counts->freed_bytes += tenant->size * tenant->weight;
	if (tenant->buffer)
		return;
	counts->died += tenant->weight;
	counts->temporary += tenant->temporary ? tenant->weight : 0;
	counts->freed_by_gc += tenant->by_gc ? tenant->weight : 0;
	counts->lifetimes[tenant->lifetime_bucket] += tenant->weight;
}

static void drop(struct ledger *ledger, struct tenant *tenant)
{
	if (ledger->hooks.dropped)
		ledger->hooks.dropped(ledger->hooks.ctx, tenant);
	table__remove(&ledger->tenants, tenant);
}

/* A death that was seen earlier keeps its own particulars. */
static void count_inferred_death(struct ledger *ledger, struct tenant *tenant,
				 const struct event *cause, u32 flags, u64 clock, u64 time)
{
	if (!tenant->dying)
		note_death(ledger, tenant, cause, flags | FLAG_INFERRED, clock, time);
	count_death(ledger, tenant);
}

/* Whatever lived at the event's address has died. Returns its place, or NULL. */
static struct tenant *take_address(struct ledger *ledger, const struct event *event)
{
	struct tenant *tenant = table__get(&ledger->tenants, &event->object);

	if (!tenant)
		ledger->lost++;
	else if (tenant->weight)
		count_inferred_death(ledger, tenant, event, 0,
				     event->clock - (event->kind == EVENT_BIRTH), event->time);
	return tenant;
}

static void bury_old_temporary(struct ledger *ledger, const struct event *event)
{
	struct tenant *tenant = ledger__find(ledger, event->other);

	if (!tenant || tenant->buffer || tenant->moving ||
	    (u32)event->clock - tenant->clock != TEMPORARY_BIRTHS + 1)
		return;
	count_inferred_death(ledger, tenant, event, 0, event->clock - 1, event->time);
	drop(ledger, tenant);
}

/* What a sample adds to the variance of a sum to which it gives @amount. */
static double variance_of(const struct tenant *tenant, u64 amount)
{
	return (double)tenant->weight * (tenant->weight - 1) * (double)amount * (double)amount;
}

static void add_tenant(struct ledger *ledger, const struct event *event,
		       const struct origin *origin)
{
	struct tenant *tenant = take_address(ledger, event);
	struct counts *counts;

	if (!tenant)
		return;
	*tenant = (struct tenant){
		.address = event->object,
		.size = event->size,
		.born_ns = event->time,
		.clock = event->clock,
		.stack = origin->stack,
		.type = origin->type,
		.type_check = type_check(origin->type_address),
		.weight = event->weight,
		.buffer = event->kind == EVENT_BUFFER,
		.collectable = event->flags & FLAG_COLLECTABLE,
		.own_block = event->flags & FLAG_OWN_BLOCK,
		.prefix = event->prefix,
	};
	counts = counts_of(ledger, tenant);
	counts->samples++;
	counts->born_variance += variance_of(tenant, !tenant->buffer);
	counts->bytes_variance += variance_of(tenant, tenant->size);
	counts->bytes += event->size * event->weight;
	counts->born += tenant->buffer ? 0 : event->weight;
	counts->freelist_births += event->flags & FLAG_FREELIST_TYPE ? event->weight : 0;
	counts->freelist_hits += event->flags & FLAG_FREELIST_HIT ? event->weight : 0;
}

static void apply_death(struct ledger *ledger, const struct event *event)
{
	struct tenant *tenant = ledger__find(ledger, event->object);
	u32 flags = event->flags;

	if (!tenant)
		return;
	if (tenant->born_ns > event->other)
		flags &= ~FLAG_BY_GC;
	if (!tenant->dying || !(flags & FLAG_INFERRED))
		note_death(ledger, tenant, event, flags, event->clock, event->time);
	if (event->flags & FLAG_MAY_REVIVE) {
		tenant->has_finalizer = true;
		return;
	}
	count_death(ledger, tenant);
	drop(ledger, tenant);
}

/* The object stays in the cell of its birth, which gains or frees the difference. */
static void apply_resize(struct ledger *ledger, const struct event *event)
{
	struct tenant *tenant = ledger__find(ledger, event->other), moved;
	struct counts *counts;

	if (!tenant)
		return;
	counts = counts_of(ledger, tenant);
	if (event->size > tenant->size)
		counts->bytes += (event->size - tenant->size) * tenant->weight;
	else
		counts->freed_bytes += (tenant->size - event->size) * tenant->weight;
	tenant->size = event->size;
	tenant->moving = false;
	if (event->object == event->other)
		return;
	moved = *tenant;
	moved.address = event->object;
	drop(ledger, tenant);
	tenant = take_address(ledger, event);
	if (tenant)
		*tenant = moved;
}

/* If the event names an old block, it is a reallocation that counts only if that was a buffer. */
static void apply_buffer(struct ledger *ledger, const struct event *event,
			 const struct origin *origin)
{
	struct tenant *old = event->other ? ledger__find(ledger, event->other) : NULL;

	if (event->other && !(old && old->buffer))
		return;
	if (old) {
		count_death(ledger, old);
		drop(ledger, old);
	}
	add_tenant(ledger, event, origin);
}

static void retract_buffer(struct ledger *ledger, u64 address)
{
	struct tenant *tenant = ledger__find(ledger, address);
	struct counts *counts;

	if (!tenant || !tenant->buffer)
		return;
	counts = counts_of(ledger, tenant);
	/* An interval that has already been reported cannot be changed. */
	if (counts->samples && counts->bytes >= tenant->size * tenant->weight) {
		counts->samples--;
		counts->bytes_variance =
			fmax(counts->bytes_variance - variance_of(tenant, tenant->size), 0);
		counts->bytes -= tenant->size * tenant->weight;
	} else {
		counts->freed_bytes += tenant->size * tenant->weight;
	}
	drop(ledger, tenant);
}

static void mark_moving(struct ledger *ledger, u64 address)
{
	struct tenant *tenant = ledger__find(ledger, address);

	if (tenant)
		tenant->moving = true;
}

static void count_freelist_miss(struct ledger *ledger, u64 address)
{
	const struct tenant *tenant = ledger__find(ledger, address);

	if (tenant)
		counts_of(ledger, tenant)->freelist_births += tenant->weight;
}

void ledger__apply(struct ledger *ledger, const struct event *event, const struct origin *origin)
{
	if (event->clock > ledger->clock)
		ledger->clock = event->clock;
	ledger->latest_address = event->object;
	ledger->latest_ns = event->time;
	switch (event->kind) {
	case EVENT_BIRTH:
		if (event->other)
			bury_old_temporary(ledger, event);
		add_tenant(ledger, event, origin);
		break;
	case EVENT_BUFFER:
		apply_buffer(ledger, event, origin);
		break;
	case EVENT_NO_BUFFER:
		retract_buffer(ledger, event->object);
		break;
	case EVENT_DEATH:
		apply_death(ledger, event);
		break;
	case EVENT_MOVING:
		mark_moving(ledger, event->object);
		mark_moving(ledger, event->other);
		break;
	case EVENT_RESIZE:
		apply_resize(ledger, event);
		break;
	case EVENT_FREELIST_MISS:
		count_freelist_miss(ledger, event->object);
		break;
	default:
		break;
	}
}

bool ledger__can_judge(const struct ledger *ledger, struct tenant *tenant, u64 now)
{
	bool moving = tenant->moving;

	/* An extension may resize an object and never announce it, so this holds only once. */
	tenant->moving = false;
	return !tenant->buffer && !moving &&
	       (tenant->address != ledger->latest_address || now > ledger->latest_ns + SETTLE_NS);
}

void ledger__found_dead(struct ledger *ledger, struct tenant *tenant, u32 flags, u64 now)
{
	count_inferred_death(ledger, tenant, NULL, flags, ledger->clock, now);
	drop(ledger, tenant);
}

void ledger__found_alive(struct tenant *tenant, bool last_look)
{
	if (last_look || tenant->seen_alive)
		tenant->dying = false;
	tenant->seen_alive = true;
}

void ledger__merge(struct ledger *ledger, struct tenant *kept, struct tenant *dropped)
{
	u64 bytes = kept->size * kept->weight + dropped->size * dropped->weight;

	kept->weight += dropped->weight;
	kept->size = bytes / kept->weight;
	counts_of(ledger, kept)->freed_bytes += bytes % kept->weight;
	drop(ledger, dropped);
}

void ledger__end_all(struct ledger *ledger, u64 now)
{
	struct tenant *tenant;

	table__for_each(&ledger->tenants, tenant) {
		if (tenant->dying)
			continue;
		tenant->dying = true;
		tenant->temporary = tenant->by_gc = false;
		tenant->lifetime_bucket = lifetime_bucket(tenant->born_ns, now);
	}
}

void ledger__close(struct ledger *ledger)
{
	const struct tenant *tenant;

	table__for_each(&ledger->tenants, tenant)
		if (tenant->dying)
			count_death(ledger, tenant);
	table__clear(&ledger->tenants);
}
