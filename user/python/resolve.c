// SPDX-License-Identifier: BSD-2-Clause
#include "python/resolve.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "python/dict.h"
#include "python/frame.h"
#include "util/log.h"

#define MAX_OPERAND 1024
#define MAX_MRO 1024
#define ATTEMPTS 3

struct search {
	struct reader *reader;
	const char *name;
	u64 found;
	char similar[MAX_NAME]; /* a name that differs only in case */
};

static int pid_of(const struct reader *reader)
{
	return reader->process ? process__pid(reader->process) : 0;
}

static char *trim(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	return text;
}

bool operand_is_address(const char *operand)
{
	return !strchr(operand, ':');
}

/* Hex needs no prefix if it has a letter in it. A leading zero never means octal. */
static bool parse_address(const char *text, u64 *address)
{
	char *end;

	if (!isxdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*address = strtoull(text, &end, text[strspn(text, "0123456789")] ? 16 : 10);
	return !errno && !*end;
}

static int match_name(void *ctx, const struct reference *reference)
{
	struct search *search = ctx;
	char name[MAX_NAME];

	if (reference->kind == REFERENCE_KEY)
		return 0;
	reference__name(search->reader, reference, name, sizeof(name));
	if (strcmp(name, search->name) == 0)
		search->found = reference->target;
	else if (strcasecmp(name, search->name) == 0)
		memcpy(search->similar, name, sizeof(name));
	return search->found != 0;
}

static void search_classes(struct search *search, u64 type)
{
	struct reader *reader = search->reader;
	u64 mro = reader__field(reader, type, reader->shapes.type_mro);
	struct object base;

	for (u64 i = 0; !search->found && i < MAX_MRO &&
			object__read_as(reader, tuple__item(reader, mro, i), KIND_TYPE, &base);
	     i++)
		object__each_attribute(reader, &base, &(struct visitor){ match_name, search });
}

/* As getattr() would, but a descriptor is the result and is not called. */
static void search_attributes(struct search *search, const struct object *owner)
{
	object__each_attribute(search->reader, owner, &(struct visitor){ match_name, search });
	if (!search->found && strcmp(search->name, "__class__") == 0)
		search->found = owner->type->address;
	if (!search->found && strcmp(search->name, "__dict__") == 0)
		search->found = object__attributes(search->reader, owner).dict;
	if (owner->type->kind == KIND_TYPE)
		search_classes(search, owner->address);
	search_classes(search, owner->type->address);
}

static void search_modules(struct search *search, const struct object *unused)
{
	struct reader *reader = search->reader;
	u32 count = 0;

	(void)unused;
	while (runtime__interpreter(reader, count))
		count++;
	while (!search->found && count--) {
		u64 modules = interpreter__modules(reader, runtime__interpreter(reader, count));

		if (modules)
			dict__references(reader, modules, &(struct visitor){ match_name, search });
	}
}

/* Tries again on a miss, as the namespace may have been changing. */
static bool find(struct search *search, void (*look)(struct search *, const struct object *),
		 struct object *object)
{
	const struct object owner = *object;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		search->found = 0;
		look(search, &owner);
		if (search->found && !object__read(search->reader, search->found, object))
			return true;
		memory__forget(&search->reader->memory);
	}
	return false;
}

static int resolve_name(struct reader *reader, char *text, struct object *object)
{
	const char *module = trim(strsep(&text, ":")), *owner = module;
	struct search search = { .reader = reader, .name = module };

	*object = (struct object){ 0 };
	if (!find(&search, search_modules, object)) {
		if (search.similar[0])
			return log_fail(-ENOENT,
					"process %d has no module '%s'; did you mean '%s'?",
					pid_of(reader), module, search.similar);
		return log_fail(
			-ENOENT,
			"process %d has not imported '%s'; give a name from sys.modules (a script is __main__)",
			pid_of(reader), module);
	}
	for (text = *trim(text) ? text : NULL; text; owner = search.name) {
		search = (struct search){ .reader = reader, .name = trim(strsep(&text, ".")) };
		if (find(&search, search_attributes, object))
			continue;
		if (search.similar[0])
			return log_fail(-ENOENT, "'%s' has no attribute '%s'; did you mean '%s'?",
					owner, search.name, search.similar);
		return log_fail(
			-ENOENT,
			"'%s' stores no attribute '%s'; check the name, or give the address that id() prints",
			owner, search.name);
	}
	return 0;
}

static int resolve_address(struct reader *reader, u64 address, struct object *object)
{
	int err = object__read(reader, address, object);

	if (err == -EFAULT)
		return log_fail(
			err,
			"no object at %#llx: process %d has no memory there; check the address and the pid",
			address, pid_of(reader));
	if (err == -ESTALE)
		return log_fail(err,
				"the %s at %#llx has been freed; give the address of a live object",
				object->type->name, address);
	if (err)
		return log_fail(
			err,
			"no object at %#llx in process %d: it was freed, or never was one; give what id() prints for a live object",
			address, pid_of(reader));
	return 0;
}

int object__resolve(struct reader *reader, const char *operand, struct object *object)
{
	char copy[MAX_OPERAND];
	u64 address;

	if (snprintf(copy, sizeof(copy), "%s", operand) >= (int)sizeof(copy))
		return log_fail(-EINVAL, "OBJECT is longer than %d bytes; give its address instead",
				MAX_OPERAND - 1);
	if (!operand_is_address(operand))
		return resolve_name(reader, copy, object);
	if (!parse_address(trim(copy), &address))
		return log_fail(-EINVAL,
				"'%s' is neither an address nor module:name; try __main__:%s",
				operand, trim(copy));
	return resolve_address(reader, address, object);
}
