// SPDX-License-Identifier: BSD-2-Clause
#include "python/reader.h"

#include <errno.h>
#include <stdlib.h>

#include "python/type.h"

static int compare_with_mapping(const void *key, const void *item)
{
	const struct mapping *mapping = item;
	u64 address = *(const u64 *)key;

	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *reader__mapping(const struct reader *reader, u64 address)
{
	if (!reader->mapping_count)
		return NULL;
	return bsearch(&address, reader->mappings, reader->mapping_count, sizeof(struct mapping),
		       compare_with_mapping);
}

bool reader__is_static(const struct reader *reader, u64 address)
{
	const struct mapping *mapping = reader__mapping(reader, address);

	return mapping && mapping->inode && !mapping->shared;
}

static bool is_device(const struct mapping *mapping)
{
	return mapping && mapping->shared && strncmp(mapping->path, "/dev/", strlen("/dev/")) == 0;
}

/* A stray pointer must not make us read a device's registers. */
static int read_process(void *ctx, u64 address, void *out, size_t size)
{
	const struct reader *reader = ctx;

	if (is_device(reader__mapping(reader, address)) ||
	    is_device(reader__mapping(reader, address + size - 1)))
		return -EFAULT;
	return process__peek(reader->process, address, out, size);
}

int reader__new(memory_source source, void *ctx, struct reader **out)
{
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader || memory__init(&reader->memory, source, ctx)) {
		free(reader);
		return -ENOMEM;
	}
	reader->types = TABLE_OF(struct known_type, address);
	*out = reader;
	return 0;
}

int reader__open(const struct interpreter *interpreter, struct reader **out)
{
	struct reader *reader;
	int count, err = reader__new(read_process, NULL, &reader);

	if (err)
		return err;
	reader->memory.ctx = reader;
	reader->layout = interpreter->layout;
	reader->shapes = interpreter->shapes;
	reader->runtime = interpreter__symbol(interpreter, "_PyRuntime");
	reader->type_type = interpreter__symbol(interpreter, "PyType_Type");
	reader->process = interpreter->process;
	count = process__mappings(reader->process, &reader->mappings);
	if (count < 0) {
		reader__free(reader);
		return count;
	}
	reader->mapping_count = count;
	*out = reader;
	return 0;
}

void reader__free(struct reader *reader)
{
	struct known_type *known;

	if (!reader)
		return;
	table__for_each(&reader->types, known)
		type__free(known->type);
	table__clear(&reader->types);
	mappings__free(reader->mappings, reader->mapping_count);
	memory__release(&reader->memory);
	free(reader);
}
