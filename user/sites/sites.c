// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cookie.h"
#include "sites/finder.h"
#include "util/log.h"

#define MAX_SYMBOL_SIZE (1U << 20)

static bool same_operand(struct operand a, struct operand b)
{
	return a.form == b.form && a.reg == b.reg && a.offset == b.offset;
}

static bool fits_cookie(struct operand operand)
{
	s32 limit = 1 << (OPERAND_OFFSET_BITS - 1);

	return operand.offset >= -limit && operand.offset < limit;
}

bool finder__add(struct finder *finder, const struct site *site)
{
	struct site *entry = table__find(&finder->found, &site->address);

	if (!fits_cookie(site->meaning.first) || !fits_cookie(site->meaning.second))
		return false;
	if (entry)
		return entry->meaning.kind == site->meaning.kind &&
		       same_operand(entry->meaning.first, site->meaning.first) &&
		       same_operand(entry->meaning.second, site->meaning.second);
	entry = code__checked(finder->code, table__get(&finder->found, &site->address));
	if (entry)
		*entry = *site;
	return true;
}

int finder__refuse(const char *what)
{
	return log_fail(
		-ENOTSUP,
		"cannot find %s in this build of Python, so it cannot be traced rightly; use another build, and report this one",
		what);
}

u64 finder__next_method(const struct finder *finder, const char *name, u64 address)
{
	const struct image *image = finder->image;
	size_t size = strlen(name) + 1;

	while ((address = image__next_word(image, address))) {
		u64 word = image__word(image, address);
		const char *text = word ? binary__bytes(finder->binary, word, size) : NULL;

		if (text && !memcmp(text, name, size) &&
		    image__starts_function(image, image__word(image, address + METHOD_FUNCTION)))
			break;
	}
	return address;
}

void finder__place_hook(const struct finder *finder, struct hook *hook, const char *name)
{
	u64 symbol = binary__symbol(finder->binary, name);

	if (symbol && hook->variable - symbol < MAX_SYMBOL_SIZE)
		hook->symbol = symbol;
}

static int by_address(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static int collect(struct finder *finder)
{
	struct sites *sites = finder->sites;

	sites->count = finder->found.count;
	sites->list = calloc(sites->count, sizeof(*sites->list));
	if (!sites->list || code__error(finder->code))
		return log_fail(-ENOMEM, "out of memory while reading Python's code");
	memcpy(sites->list, finder->found.items, sites->count * sizeof(*sites->list));
	qsort(sites->list, sites->count, sizeof(*sites->list), by_address);
	return 0;
}

static int open_code(struct finder *finder)
{
	int err = finder->sites ? code__open(finder->binary, &finder->code) : -ENOMEM;

	if (err == -ENOTSUP)
		return log_fail(
			err,
			"this Python is not built for x86-64, the only architecture supported");
	if (err == -ENOEXEC)
		return log_fail(
			err,
			"this Python's file is damaged or has no unwind table (.eh_frame); reinstall it, or use another build");
	if (err)
		return log_fail(err, "out of memory while reading Python's code");
	finder->image = code__image(finder->code);
	return 0;
}

int sites__find_with(const struct binary *binary, const struct py_layout *layout, u32 extras,
		     struct sites **sites)
{
	/* Where two want the same instruction, the earlier gets it. */
	static int (*const steps[])(struct finder *) = {
		open_code,     find_births,    find_allocations,  find_id_calls, find_deaths,
		find_shutdown, find_collector, find_thread_state, find_buffers,	 collect,
	};
	struct finder finder = {
		.layout = layout,
		.binary = binary,
		.extras = extras,
		.sites = calloc(1, sizeof(struct sites)),
		.found = TABLE_OF(struct site, address),
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(steps); i++)
		err = steps[i](&finder);
	table__clear(&finder.found);
	code__close(finder.code);
	if (err)
		sites__free(finder.sites);
	else
		*sites = finder.sites;
	return err;
}

int sites__find(const struct binary *binary, const struct py_layout *layout, struct sites **sites)
{
	return sites__find_with(binary, layout, 0, sites);
}

void sites__free(struct sites *sites)
{
	if (!sites)
		return;
	free(sites->list);
	free(sites);
}
