// SPDX-License-Identifier: BSD-2-Clause
/*
 * Reads objects out of a made-up process. Its types are sound, so that the input gets past the
 * first check; all else is the input's, which names each word as a type, a pointer or a number.
 */
#include <stdlib.h>

#include "heap/inspect.h"
#include "heap/routes.h"
#include "python/dict.h"
#include "python/frame.h"
#include "python/preview.h"
#include "python/resolve.h"
#include "util/escape.h"
#include "util/log.h"

#define BASE 0x7f0000000000ULL
#define TYPE_BYTES 1024
#define NAME_AT 960
#define INPUT_AT (32 * TYPE_BYTES)
#define IMAGE_BYTES (INPUT_AT + 4 * MEMORY_PAGE)
#define INPUT_WORDS 512

static const char *const type_names[] = {
	"type",
	"NoneType",
	"bool",
	"int",
	"float",
	"str",
	"bytes",
	"bytearray",
	"tuple",
	"list",
	"dict",
	"set",
	"collections.deque",
	"module",
	"function",
	"code",
	"cell",
	"frame",
	"generator",
	"traceback",
	"BaseException",
	"functools._lru_cache_wrapper",
	"Class",
	"extension.Opaque",
};

static u64 image[IMAGE_BYTES / WORD + 4];

static int read_image(void *ctx, u64 address, void *out, size_t size)
{
	(void)ctx;
	if (address - BASE >= IMAGE_BYTES || size > IMAGE_BYTES - (address - BASE))
		return -EFAULT;
	memcpy(out, (char *)image + (address - BASE), size);
	return 0;
}

static u64 type_address(u32 index)
{
	return BASE + index % ARRAY_SIZE(type_names) * TYPE_BYTES;
}

static void make_types(const struct reader *reader)
{
	const struct py_layout *layout = &reader->layout;
	const struct py_shapes *shapes = &reader->shapes;

	for (u32 i = 0; i < ARRAY_SIZE(type_names); i++) {
		u64 *type = &image[i * TYPE_BYTES / WORD], flags = shapes->flag_ready;
		bool is_class = strcmp(type_names[i], "Class") == 0;

		type[layout->free_threaded] = layout->free_threaded ? 1ULL << 32 : 1;
		type[layout->object_type / WORD] = type_address(0);
		type[layout->type_name / WORD] = type_address(i) + NAME_AT;
		strcpy((char *)type + NAME_AT, type_names[i]);
		type[layout->type_basicsize / WORD] = shapes->object_header + 4 * WORD;
		type[layout->type_itemsize / WORD] = i % 3 ? WORD : 0;
		type[shapes->type_dictoffset / WORD] = i % 4 == 1   ? -WORD
						       : i % 4 == 2 ? 4 * WORD
								    : 0;
		if (is_class && shapes->flag_managed_dict != ABSENT)
			flags |= shapes->flag_managed_dict;
		if (is_class && shapes->flag_inline_values != ABSENT)
			flags |= shapes->flag_inline_values;
		type[layout->type_flags / WORD] = flags | (i % 2 ? 0 : shapes->flag_gc) |
						  (is_class ? shapes->flag_heap_type : 0);
		type[shapes->class_keys / WORD] = BASE + INPUT_AT + 64 * WORD;
	}
}

static u64 word_of(u8 tag, u8 value)
{
	switch (tag % 8) {
	case 0:
		return value % 4;
	case 1:
	case 2:
		return type_address(value);
	case 3:
	case 4:
		return BASE + INPUT_AT + value * 2 * WORD + (tag == 4);
	case 5:
		return (u64)value << tag / 8 * 2;
	case 6:
		return -((u64)value << tag / 8 * 2);
	default:
		return 0x0101010101010101ULL * value ^ tag;
	}
}

/* Whatever was read, text must come out whole and valid. */
static void check_text(const char *text, size_t size)
{
	char again[4 * MAX_PREVIEW];

	if (strnlen(text, size) == size ||
	    strcmp(escape_invalid(again, sizeof(again), text), text) != 0)
		abort();
}

static void read_object(struct reader *reader, u64 address)
{
	static struct inspection inspection;
	char text[MAX_PREVIEW];
	struct object object;

	if (object__read(reader, address, &object))
		return;
	check_text(object__preview(reader, address, true, text), sizeof(text));
	str__read(reader, address, text, 5);
	check_text(text, 5);
	inspection.mro_count = inspection.attributes.count = inspection.descriptors.count = 0;
	inspection.is_type = false;
	inspection__describe(&inspection, reader, &object, true);
}

static int ignore_reference(void *ctx, const struct reference *reference)
{
	(void)ctx, (void)reference;
	return 0;
}

static int follow_found(void *reader, u64 address, const struct py_type *type)
{
	struct object object;

	(void)type;
	if (!object__read(reader, address, &object))
		object__references(reader, &object, &(struct visitor){ ignore_reference, NULL });
	return 0;
}

static void ignore_message(void *ctx, const char *message)
{
	(void)ctx, (void)message;
}

static void read_all(struct reader *reader)
{
	struct object object;
	struct heap heap;
	struct path path;

	for (u64 at = 0; at < INPUT_WORDS * WORD; at += 2 * WORD) {
		read_object(reader, BASE + INPUT_AT + at);
		follow_found(reader, BASE + INPUT_AT + at, NULL);
	}
	scan__window(&(struct scan){ reader, NULL, follow_found, reader }, BASE + INPUT_AT,
		     &image[INPUT_AT / WORD], IMAGE_BYTES - INPUT_AT);
	object__resolve(reader, "a:b.c", &object);
	if (!heap__read(&heap, reader, NULL))
		for (u32 i = 0; i < heap.graph.nodes.count; i++)
			path__of_node(&heap.routes, i, &path);
	heap__clear(&heap);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct py_build build = { 0 };
	struct reader *reader;

	if (size < 2 || reader__new(read_image, NULL, &reader))
		return 0;
	log_redirect(ignore_message, NULL);
	build.minor = OLDEST_MINOR + data[0] % (NEWEST_MINOR - OLDEST_MINOR + 1);
	build.free_threaded = data[1] & 1;
	if (!layouts__get(&build, &reader->layout, &reader->shapes)) {
		memset(image, 0, sizeof(image));
		make_types(reader);
		for (size_t i = 1; i < size / 2 && i <= INPUT_WORDS; i++)
			image[INPUT_AT / WORD + i - 1] = word_of(data[2 * i], data[2 * i + 1]);
		reader->type_type = type_address(0);
		reader->runtime = BASE + INPUT_AT;
		/* The real ones lie beyond what an input can fill. */
		reader->shapes.runtime_interpreters = reader->shapes.interpreter_next = 0;
		reader->shapes.interpreter_threads = WORD;
		reader->shapes.interpreter_sysdict = 2 * WORD;
		read_all(reader);
	}
	reader__free(reader);
	return 0;
}
