/* SPDX-License-Identifier: BSD-2-Clause */
#include "model/catalog.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "util/escape.h"
#include "util/table.h"

#define MAX_NAME 8192

struct name {
	XXH128_hash_t hash;
	char *text;
};

struct stack_entry {
	struct stack stack;
	u32 app_frame; /* 0 if there is none */
	u32 via;
};

struct catalog {
	struct table names;
	struct table frames;
	struct table stacks;
};

struct catalog *catalog__new(void)
{
	struct catalog *catalog = malloc(sizeof(*catalog));

	if (!catalog)
		return NULL;
	catalog->names = TABLE_OF(struct name, hash);
	catalog->stacks = TABLE_OF(struct stack_entry, stack);
	catalog->frames = (struct table){ .item_size = sizeof(struct frame),
					  .key_size = sizeof(struct frame) };
	catalog__add_name(catalog, "");
	catalog__add_frame(catalog, &(struct frame){ 0 });
	catalog__add_stack(catalog, 0, 0);
	if (!catalog->names.count || !catalog->frames.count || !catalog->stacks.count) {
		catalog__free(catalog);
		return NULL;
	}
	return catalog;
}

void catalog__free(struct catalog *catalog)
{
	struct name *name;

	if (!catalog)
		return;
	table__for_each(&catalog->names, name)
		free(name->text);
	table__clear(&catalog->names);
	table__clear(&catalog->frames);
	table__clear(&catalog->stacks);
	free(catalog);
}

static XXH128_hash_t hash_name(char valid[MAX_NAME], const char *text)
{
	escape_invalid(valid, MAX_NAME, text);
	return XXH3_128bits(valid, strlen(valid));
}

u32 catalog__find_name(const struct catalog *catalog, const char *text)
{
	char valid[MAX_NAME];
	XXH128_hash_t hash = hash_name(valid, text);
	const struct name *name = table__find(&catalog->names, &hash);

	return name ? table__index(&catalog->names, name) : 0;
}

u32 catalog__find_frame(const struct catalog *catalog, const struct frame *frame)
{
	const struct frame *found = table__find(&catalog->frames, frame);

	return found ? table__index(&catalog->frames, found) : 0;
}

u32 catalog__add_name(struct catalog *catalog, const char *text)
{
	char valid[MAX_NAME];
	XXH128_hash_t hash = hash_name(valid, text);
	struct name *name = table__get(&catalog->names, &hash);

	if (!name)
		return 0;
	if (!name->text)
		name->text = strdup(valid);
	if (!name->text) {
		table__remove(&catalog->names, name);
		return 0;
	}
	return table__index(&catalog->names, name);
}

u32 catalog__add_frame(struct catalog *catalog, const struct frame *frame)
{
	const struct frame *added = table__get(&catalog->frames, frame);

	return added ? table__index(&catalog->frames, added) : 0;
}

u32 catalog__add_stack(struct catalog *catalog, u32 caller, u32 frame)
{
	struct stack_entry *entry = table__get(&catalog->stacks, &(struct stack){ frame, caller });
	const struct stack_entry *outer;

	if (!entry)
		return 0;
	outer = table__at(&catalog->stacks, caller);
	if (catalog__frame(catalog, frame).app) {
		entry->app_frame = frame;
	} else if (outer->app_frame) {
		entry->app_frame = outer->app_frame;
		entry->via = outer->via ? outer->via : frame;
	}
	return table__index(&catalog->stacks, entry);
}

const char *catalog__name(const struct catalog *catalog, u32 name)
{
	return ((const struct name *)table__at(&catalog->names, name))->text;
}

struct frame catalog__frame(const struct catalog *catalog, u32 frame)
{
	return *(const struct frame *)table__at(&catalog->frames, frame);
}

struct stack catalog__stack(const struct catalog *catalog, u32 stack)
{
	return ((const struct stack_entry *)table__at(&catalog->stacks, stack))->stack;
}

u32 catalog__name_count(const struct catalog *catalog)
{
	return catalog->names.count;
}

u32 catalog__frame_count(const struct catalog *catalog)
{
	return catalog->frames.count;
}

u32 catalog__stack_count(const struct catalog *catalog)
{
	return catalog->stacks.count;
}

u32 catalog__app_frame(const struct catalog *catalog, u32 stack, u32 *via)
{
	const struct stack_entry *entry = table__at(&catalog->stacks, stack);

	if (via)
		*via = entry->via;
	return entry->app_frame ? entry->app_frame : entry->stack.frame;
}
