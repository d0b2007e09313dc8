// SPDX-License-Identifier: BSD-2-Clause
#include "model/fleet.h"

#include <errno.h>

#define FORGET_SECONDS 900
#define CHURN_SHARE 50	/* a type with one part in this many of an interval earns a series */
#define GROWTH_SHARE 20 /* as does one with such a part of what is alive */
#define LEAST_GROWTH_BYTES (1 << 20)
#define LEAST_GROWTH_OBJECTS 10000

struct member {
	u32 pid;
	u32 group;
};

/* What one type did in one group during an interval. Type 0 has the group's sum. */
struct type_share {
	struct cell_key key;
	s64 tallies[TALLIES];
};

void fleet__init(struct fleet *fleet)
{
	*fleet = (struct fleet){
		.members = TABLE_OF(struct member, pid),
		.alive = SURVIVORS_TABLE,
		.alive_by_type = SURVIVORS_TABLE,
		.allocated = SURVIVORS_TABLE,
	};
}

void fleet__clear(struct fleet *fleet)
{
	table__clear(&fleet->members);
	table__clear(&fleet->alive);
	table__clear(&fleet->alive_by_type);
	table__clear(&fleet->allocated);
}

/* A group keeps its counters after its last process, until a newcomer needs its place. */
static u32 find_group(struct fleet *fleet, const struct process_info *process)
{
	double oldest = fleet->seconds - FORGET_SECONDS;
	u32 vacant = 0;

	if (!process->service && !process->container)
		return 0;
	for (u32 i = 1; i < MAX_GROUPS; i++) {
		const struct group *group = &fleet->groups[i];

		if (!group->series_count)
			return i;
		if (group->service == process->service && group->container == process->container)
			return i;
		if (group->last_seen < oldest) {
			oldest = group->last_seen;
			vacant = i;
		}
	}
	if (vacant) {
		fleet->groups[vacant] = (struct group){ 0 };
		survivors__drop(&fleet->allocated, vacant, NULL);
	}
	return vacant;
}

static int add_process(struct fleet *fleet, const struct process_info *process)
{
	struct member *member = table__find(&fleet->members, &process->pid);
	u32 index = member ? member->group : find_group(fleet, process);
	struct group *group = &fleet->groups[index];

	member = table__get(&fleet->members, &process->pid);
	if (!member)
		return -ENOMEM;
	member->group = index;
	if (!group->series_count) {
		group->series_count = 1;
		group->service = index ? process->service : 0;
		group->container = index ? process->container : 0;
	}
	group->last_seen = fleet->seconds;
	group->running += process->running;
	group->usage.rss += process->running ? process->rss : 0;
	process_info__add_span(&group->usage, process);
	return 0;
}

static u32 group_of(const struct fleet *fleet, u32 pid)
{
	const struct member *member = table__find(&fleet->members, &pid);

	return member ? member->group : 0;
}

static int add_share(struct table *shares, u32 group, u32 type, const s64 *tallies)
{
	for (int whole = !type; whole < 2; whole++) {
		struct type_share *share =
			table__get(shares, &(struct cell_key){ 0, whole ? 0 : type, group });

		if (!share)
			return -ENOMEM;
		for (int tally = 0; tally < TALLIES; tally++)
			share->tallies[tally] += tallies[tally];
	}
	return 0;
}

static int add_cell(struct fleet *fleet, struct table *shares, const struct cell *cell)
{
	const struct counts *counts = &cell->counts;
	struct cell_key key = { cell->key.stack, cell->key.type, group_of(fleet, cell->key.pid) };
	const s64 tallies[TALLIES] = {
		[TALLY_BORN] = (s64)counts->born,
		[TALLY_DIED] = (s64)counts->died,
		[TALLY_TEMPORARY] = (s64)counts->temporary,
		[TALLY_FREED_BY_GC] = (s64)counts->freed_by_gc,
		[TALLY_BYTES] = (s64)counts->bytes,
		[TALLY_FREELIST_HITS] = (s64)counts->freelist_hits,
		[TALLY_FREELIST_MISSES] = (s64)(counts->freelist_births - counts->freelist_hits),
	};

	/* Once the table is full, new stacks count under their type alone. */
	if (fleet->allocated.count >= MAX_ALLOCATIONS && !table__find(&fleet->allocated, &key))
		key.stack = 0;
	return survivors__add(&fleet->allocated, &key, (s64)counts->born, (s64)counts->bytes) ?:
	       survivors__add(&fleet->alive_by_type, &(struct cell_key){ 0, key.type, key.pid },
			      counts__alive(counts), counts__alive_bytes(counts)) ?:
	       add_share(shares, key.pid, key.type, tallies);
}

static int add_ids(struct fleet *fleet, struct table *shares, const struct id_cell *cell)
{
	s64 tallies[TALLIES] = { 0 };

	if (cell->key.verdict != ID_REUSE && cell->key.verdict != ID_COLLISION)
		return 0;
	tallies[cell->key.verdict == ID_REUSE ? TALLY_REUSES : TALLY_COLLISIONS] = (s64)cell->calls;
	return add_share(shares, group_of(fleet, cell->key.pid), cell->key.type, tallies);
}

/* What an ended process left alive went with it. */
static int drop_process(struct fleet *fleet, u32 pid)
{
	struct member *member = table__find(&fleet->members, &pid);
	struct table changes = SURVIVORS_TABLE;
	const struct survivors *change;
	int err = survivors__drop(&fleet->alive, pid, &changes);

	table__for_each(&changes, change)
		err = err
			      ?: survivors__add(
					 &fleet->alive_by_type,
					 &(struct cell_key){ 0, change->key.type, member->group },
					 change->objects, change->bytes);
	table__clear(&changes);
	table__remove(&fleet->members, member);
	return err;
}

static bool is_large(const s64 *part, const s64 *whole, enum tally tally, int share)
{
	return part[tally] > 0 && part[tally] * share >= whole[tally];
}

/* A type keeps its series for good, so no counter ever loses what it had. */
static struct type_series *series_for(struct group *group, const struct type_share *share,
				      const s64 *whole)
{
	const s64 *part = share->tallies;
	bool churns = is_large(part, whole, TALLY_BORN, CHURN_SHARE) ||
		      is_large(part, whole, TALLY_BYTES, CHURN_SHARE);
	bool stands_out = part[TALLY_COLLISIONS] ||
			  (part[TALLY_ALIVE_BYTES] >= LEAST_GROWTH_BYTES &&
			   is_large(part, whole, TALLY_ALIVE_BYTES, GROWTH_SHARE)) ||
			  (part[TALLY_ALIVE] >= LEAST_GROWTH_OBJECTS &&
			   is_large(part, whole, TALLY_ALIVE, GROWTH_SHARE));

	for (int i = 1; i < group->series_count; i++)
		if (group->series[i].type == share->key.type)
			return &group->series[i];
	if (churns && group->churn_types < CHURN_TYPES)
		group->churn_types++;
	else if (!stands_out || group->series_count - 1 - group->churn_types == GROWTH_TYPES)
		return NULL;
	group->series[group->series_count].type = share->key.type;
	return &group->series[group->series_count++];
}

/* The group's sum goes to the series of other types, and each type with its own takes its part. */
static void spread(struct fleet *fleet, const struct table *shares)
{
	const struct type_share *share;

	table__for_each(shares, share) {
		const struct type_share *whole =
			table__find(shares, &(struct cell_key){ .pid = share->key.pid });
		struct group *group = &fleet->groups[share->key.pid];
		struct type_series *own;

		group->series_count += !group->series_count;
		own = share == whole ? group->series : series_for(group, share, whole->tallies);
		for (int tally = 0; own && tally < TALLIES; tally++) {
			own->tallies[tally] += share->tallies[tally];
			if (share != whole)
				group->series[0].tallies[tally] -= share->tallies[tally];
		}
	}
}

static void reset_gauges(struct group *group)
{
	group->running = 0;
	group->usage.rss = 0;
	for (int i = 0; i < group->series_count; i++)
		group->series[i].tallies[TALLY_ALIVE] =
			group->series[i].tallies[TALLY_ALIVE_BYTES] = 0;
}

int fleet__add(struct fleet *fleet, const struct profile *interval)
{
	struct table shares = TABLE_OF(struct type_share, key);
	int err = survivors__add_interval(&fleet->alive, interval);
	const struct process_info *process;
	const struct survivors *alive;
	const struct id_cell *ids;
	const struct cell *cell;

	fleet->mode = interval->mode;
	fleet->unknown |= interval->unknown;
	fleet->seconds += interval->seconds;
	fleet->updated = interval->start + interval->seconds;
	for (int i = 0; i < MAX_GROUPS; i++)
		reset_gauges(&fleet->groups[i]);
	table__for_each(&interval->processes, process)
		err = err ?: add_process(fleet, process);
	table__for_each(&interval->cells, cell)
		err = err ?: add_cell(fleet, &shares, cell);
	table__for_each(&interval->ids, ids)
		err = err ?: add_ids(fleet, &shares, ids);
	table__for_each(&interval->processes, process)
		if (!err && !process->running)
			err = drop_process(fleet, process->pid);
	table__for_each(&fleet->alive_by_type, alive)
		err = err
			      ?: add_share(&shares, alive->key.pid, alive->key.type,
					   (s64[TALLIES]){ [TALLY_ALIVE] = alive->objects,
							   [TALLY_ALIVE_BYTES] = alive->bytes });
	if (!err)
		spread(fleet, &shares);
	table__clear(&shares);
	return err;
}

int fleet__snapshot(const struct fleet *fleet, struct table *heap, int sign)
{
	const struct survivors *cell;
	struct heap_entry *entry;

	table__for_each(&fleet->allocated, cell) {
		entry = table__get(heap, &cell->key);
		if (!entry)
			return -ENOMEM;
		entry->allocated_objects += sign * cell->objects;
		entry->allocated_bytes += sign * cell->bytes;
	}
	table__for_each(&fleet->alive, cell) {
		entry = table__get(heap, &(struct cell_key){ cell->key.stack, cell->key.type,
							     group_of(fleet, cell->key.pid) });
		if (!entry)
			return -ENOMEM;
		entry->alive_objects += sign * cell->objects;
		entry->alive_bytes += sign * cell->bytes;
	}
	return 0;
}
