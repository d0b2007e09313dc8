/* SPDX-License-Identifier: BSD-2-Clause */
#include "session/symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "python/linetable.h"
#include "util/escape.h"
#include "util/log.h"

#define MAX_TEXT 8192
#define MAX_CACHED_STACKS 65536

/* A program that makes classes or code without end must not make us grow without end. */
#define MAX_TYPE_NAMES 20000 /* of one process */
#define MAX_CATALOG_FRAMES 100000
#define MAX_CODE_NAMES 120000
#define MAX_CATALOG_NAMES (MAX_CODE_NAMES + MAX_TYPE_NAMES)
#define MAX_CATALOG_STACKS 2000000
#define OTHER_TYPES "<other types>"
#define OTHER_CODE "<other code>"
#define UNKNOWN_CODE "<unknown code>"

struct name {
	u32 id;
	union {
		u32 type_name;
		u32 file;
	};
	u64 address;
	u32 function;
	struct line_table lines;
	bool app;
	u8 part; /* whose bytes are arriving */
	u8 char_size;
	u32 size;
	u8 *bytes;
};

struct address_entry {
	u64 address;
	u32 id;
	u32 earlier_id;
};

struct file_entry {
	u32 file;
	bool known;
	bool app;
};

struct cached_stack {
	u64 hash;
	u32 stack;
};

void symbols__init(struct symbols *symbols, struct catalog *catalog,
		   const struct app_code *app_code, int minor)
{
	*symbols = (struct symbols){
		.catalog = catalog,
		.app_code = app_code,
		.minor = minor,
		.names = TABLE_OF(struct name, id),
		.addresses = TABLE_OF(struct address_entry, address),
		.files = TABLE_OF(struct file_entry, file),
		.stacks = TABLE_OF(struct cached_stack, hash),
	};
}

/* A name for all that no longer fits. The user is told at its first use. */
static u32 stand_in(struct catalog *catalog, const char *name)
{
	if (!catalog__find_name(catalog, name))
		log_note("too many names to keep, so new ones count as %s until objsnoop restarts",
			 name);
	return catalog__add_name(catalog, name);
}

static void free_name(struct name *name)
{
	free(name->bytes);
	line_table__clear(&name->lines);
}

void symbols__clear(struct symbols *symbols)
{
	struct name *name;

	table__for_each(&symbols->names, name)
		free_name(name);
	table__clear(&symbols->names);
	table__clear(&symbols->addresses);
	table__clear(&symbols->files);
	table__clear(&symbols->stacks);
}

/* Without a GIL two threads may announce one object at once, and both ids are then in use. */
static struct name *name_for(struct symbols *symbols, u32 id, u64 address)
{
	struct address_entry *entry = table__get(&symbols->addresses, &address);
	struct name *name;

	if (!entry)
		return NULL;
	if (entry->id != id && entry->earlier_id != id) {
		name = table__find(&symbols->names, &entry->earlier_id);
		if (name) {
			free_name(name);
			table__remove(&symbols->names, name);
		}
		entry->earlier_id = entry->id;
		entry->id = id;
	}
	name = table__get(&symbols->names, &id);
	if (name)
		name->address = address;
	return name;
}

int symbols__add_type(struct symbols *symbols, const struct type_event *event)
{
	struct name *name = name_for(symbols, event->id, event->address);
	u32 names_before = catalog__name_count(symbols->catalog);
	char text[MAX_TYPE_NAME + 1] = { 0 };

	if (!name)
		return -ENOMEM;
	memcpy(text, event->name, MAX_TYPE_NAME);
	if (symbols->type_names < MAX_TYPE_NAMES && names_before < MAX_CATALOG_NAMES)
		name->type_name = catalog__add_name(symbols->catalog, text);
	else
		name->type_name = catalog__find_name(symbols->catalog, text)
					  ?: stand_in(symbols->catalog, OTHER_TYPES);
	symbols->type_names += catalog__name_count(symbols->catalog) - names_before;
	return 0;
}

static bool is_app_file(struct symbols *symbols, u32 file)
{
	struct file_entry *entry = table__get(&symbols->files, &file);

	if (entry && !entry->known) {
		entry->app = app_code__includes(symbols->app_code,
						catalog__name(symbols->catalog, file));
		entry->known = true;
	}
	return entry && entry->app;
}

static bool catalog_is_full(const struct catalog *catalog)
{
	return catalog__frame_count(catalog) >= MAX_CATALOG_FRAMES ||
	       catalog__name_count(catalog) >= MAX_CODE_NAMES;
}

static void finish_text(struct symbols *symbols, struct name *code)
{
	int char_size = code->char_size == 2 || code->char_size == 4 ? code->char_size : 1;
	char text[MAX_TEXT];
	u32 name;

	utf8_from_code_points(text, sizeof(text), code->bytes, code->size / char_size, char_size);
	if (catalog_is_full(symbols->catalog))
		name = catalog__find_name(symbols->catalog, text)
			       ?: stand_in(symbols->catalog, OTHER_CODE);
	else
		name = catalog__add_name(symbols->catalog, text);
	if (code->part == CODE_FILE) {
		code->file = name;
		code->app = is_app_file(symbols, name);
	} else {
		code->function = name;
	}
	code->size = 0;
}

static int finish_code(const struct symbols *symbols, struct name *code, s32 first_line)
{
	int err = line_table__decode(&code->lines, code->bytes, code->size, first_line,
				     symbols->minor);

	free(code->bytes);
	code->bytes = NULL;
	code->size = 0;
	return err ?: code->app;
}

int symbols__add_code(struct symbols *symbols, const struct code_event *chunk)
{
	struct name *code = name_for(symbols, chunk->id, chunk->address);
	u8 *bytes;

	if (!code)
		return -ENOMEM;
	if (chunk->part != code->part)
		finish_text(symbols, code);
	bytes = realloc(code->bytes, (size_t)code->size + chunk->length + 1);
	if (!bytes)
		return -ENOMEM;
	memcpy(bytes + code->size, chunk->data, chunk->length);
	code->bytes = bytes;
	code->size += chunk->length;
	code->part = chunk->part;
	code->char_size = chunk->char_size;
	return chunk->last ? finish_code(symbols, code, chunk->first_line) : 0;
}

u32 symbols__type(struct symbols *symbols, u32 id, u64 *address)
{
	const struct name *type = table__find(&symbols->names, &id);

	if (address)
		*address = type ? type->address : 0;
	return type ? type->type_name : 0;
}

static u32 made_up_frame(struct catalog *catalog, const char *function)
{
	return catalog__add_frame(
		catalog, &(struct frame){ .function = catalog__add_name(catalog, function) });
}

static u32 frame_of(struct symbols *symbols, const struct raw_frame *raw)
{
	const struct name *code = table__find(&symbols->names, &raw->code);
	struct frame frame;

	if (!code) {
		symbols->unknown_frames++;
		return made_up_frame(symbols->catalog, UNKNOWN_CODE);
	}
	frame = (struct frame){ code->file, code->function,
				line_table__line(&code->lines, raw->offset), code->lines.first_line,
				code->app };
	if (catalog__frame_count(symbols->catalog) < MAX_CATALOG_FRAMES)
		return catalog__add_frame(symbols->catalog, &frame);
	if (!catalog__find_frame(symbols->catalog, &frame))
		frame = (struct frame){ .function = stand_in(symbols->catalog, OTHER_CODE) };
	return catalog__add_frame(symbols->catalog, &frame);
}

/* Keeps what rows show: the innermost frame and the outermost two. Returns the new depth. */
static u32 shorten(u32 *frames, u32 depth)
{
	if (depth <= 3)
		return depth;
	frames[1] = frames[depth - 2];
	frames[2] = frames[depth - 1];
	return 3;
}

/* BPF walks further than it need until it has been told what is app code. */
static u32 build_stack(struct symbols *symbols, const struct event *event, u32 app_callers)
{
	struct catalog *catalog = symbols->catalog;
	u32 frames[MAX_FRAMES], wanted = MAX_FRAMES + 1, depth = 0, stack = 0;
	bool full = catalog__stack_count(catalog) >= MAX_CATALOG_STACKS;

	if (full)
		app_callers = 0;
	while (depth < event->depth && depth < wanted && depth < MAX_FRAMES) {
		frames[depth] = frame_of(symbols, &event__frames(event)[depth]);
		if (catalog__frame(catalog, frames[depth++]).app && wanted > MAX_FRAMES)
			wanted = depth + app_callers;
	}
	if (full)
		depth = shorten(frames, depth);
	if (full || (event->flags & FLAG_STACK_CUT && wanted > MAX_FRAMES))
		stack = catalog__add_stack(catalog, 0, made_up_frame(catalog, CUT_STACK));
	while (depth--)
		stack = catalog__add_stack(catalog, stack, frames[depth]);
	return stack;
}

u32 symbols__stack(struct symbols *symbols, const struct event *event, u32 app_callers)
{
	struct cached_stack *cached;
	u64 hash;

	if (!event->depth)
		return 0;
	hash = XXH3_64bits_withSeed(event__frames(event), event->depth * sizeof(struct raw_frame),
				    app_callers * 2 + !!(event->flags & FLAG_STACK_CUT));
	if (symbols->stacks.count == MAX_CACHED_STACKS)
		table__clear(&symbols->stacks);
	cached = table__get(&symbols->stacks, &hash);
	if (!cached)
		return build_stack(symbols, event, app_callers);
	if (!cached->stack)
		cached->stack = build_stack(symbols, event, app_callers);
	return cached->stack;
}
