/* SPDX-License-Identifier: BSD-2-Clause */
#include "model/id_stories.h"

#include <errno.h>

#define STORY_FLAGS \
	(FLAG_FREELIST_HIT | FLAG_FROM_SCAN | FLAG_IMMORTAL | FLAG_SMALL_INT | FLAG_INTERNED)

/* Of the last object at this address whose id was asked for. */
struct story {
	u64 address;
	u32 type;
	u32 stack;
	u32 died_stack;
	u32 int_stacks[ID_INTS];
};

void id_stories__init(struct id_stories *stories, u32 pid)
{
	*stories = (struct id_stories){ TABLE_OF(struct story, address), pid };
}

void id_stories__clear(struct id_stories *stories)
{
	table__clear(&stories->addresses);
}

int id_stories__call(struct id_stories *stories, const struct event *event, u32 stack, u32 type,
		     struct id_key *key)
{
	struct story *story = table__get(&stories->addresses, &event->object);

	if (!story)
		return -ENOMEM;
	*key = (struct id_key){
		.verdict = event->verdict,
		.flags = event->flags & STORY_FLAGS,
		.pid = stories->pid,
		.stack = stack,
		.type = type,
	};
	if (event->verdict == ID_REUSE || event->verdict == ID_COLLISION) {
		key->before_stack = story->stack;
		key->before_type = story->type;
		key->died_stack = story->died_stack;
	}
	if (event->verdict == ID_COLLISION && !(event->flags & FLAG_FROM_SCAN))
		key->stale_stack = story->int_stacks[event->stale_slot % ID_INTS];
	story->type = type;
	story->stack = stack;
	story->died_stack = 0;
	story->int_stacks[event->int_slot % ID_INTS] = stack;
	return 0;
}

void id_stories__death(struct id_stories *stories, u64 address, u32 stack)
{
	struct story *story = table__find(&stories->addresses, &address);

	if (story)
		story->died_stack = stack;
}
