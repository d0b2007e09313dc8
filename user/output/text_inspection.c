// SPDX-License-Identifier: BSD-2-Clause
#include "output/grid.h"
#include "output/inspection.h"

#define SHOWN_MEMBERS 30
#define SHOWN_REFERRERS 10

static void print_fact(FILE *out, const char *label, const char *text)
{
	if (*text)
		print_line(out, "%-10s %s", label, text);
}

static void add_part(struct phrase *list, const char *separator, const char *part)
{
	phrase__add(list, "%s%s", *list->text ? separator : "", part);
}

static struct phrase refcount_text(const struct inspection *inspection)
{
	if (inspection->sharing & SHARING_IMMORTAL)
		return phrase_of("immortal: the count is not kept, and the object is never freed");
	if (inspection->deferred)
		return phrase_of(
			"deferred: not all references count, and only the collector frees it");
	return phrase_of("%s%s", format_exact(inspection->refcount).text,
			 inspection->tracked ? ", tracked by the cycle collector" : "");
}

static struct phrase sharing_text(u32 sharing)
{
	struct phrase text = { "" };

	if (sharing & SHARING_SMALL_INT)
		add_part(&text, "; ", "a cached small int, which every int of this value is");
	if (sharing & SHARING_INTERNED)
		add_part(&text, "; ", "an interned string, one for all equal names and constants");
	if (sharing & SHARING_STATIC)
		add_part(&text, "; ", "static: part of the program, and never allocated");
	if (sharing == SHARING_IMMORTAL)
		add_part(&text, "; ", "immortal");
	return text;
}

static void print_size(FILE *out, const struct inspection *inspection)
{
	const struct {
		u64 bytes;
		const char *what;
	} parts[] = {
		{ inspection->managed_prefix, "managed dict and weakref prefix" },
		{ inspection->gc_prefix, "GC prefix" },
		{ inspection->header, "header" },
		{ inspection->fields, "fields" },
		{ inspection->items, "items" },
		{ inspection->buffer, "in separate storage" },
	};
	struct phrase sum = { "" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].bytes)
			add_part(&sum, " + ",
				 phrase_of("%s %s", format_exact((s64)parts[i].bytes).text,
					   parts[i].what)
					 .text);
	print_fact(
		out, "size",
		phrase_of("%s = %s", format_amount(inspection->size, "byte").text, sum.text).text);
	print_fact(out, "",
		   phrase_of("tp_basicsize %llu, tp_itemsize %llu", inspection->basicsize,
			     inspection->itemsize)
			   .text);
}

static struct phrase storage_text(const struct inspection *inspection)
{
	struct phrase text = { "" };
	u32 storage = inspection->storage;

	if (storage & STORAGE_SLOTS)
		add_part(&text, " and ",
			 storage == STORAGE_SLOTS ? "__slots__, no __dict__" : "__slots__");
	if (storage & STORAGE_INLINE_VALUES)
		add_part(&text, " and ", "inline values");
	if (storage & STORAGE_DICT)
		add_part(&text, " and ", "a __dict__");
	if (storage & STORAGE_NO_DICT_YET)
		add_part(&text, " and ", "a __dict__ that is not made yet");
	if (inspection->attribute_bytes)
		phrase__add(&text, ", %s more",
			    format_amount(inspection->attribute_bytes, "byte").text);
	if (inspection->slots_saving > 0)
		phrase__add(&text, "; __slots__ would save %s",
			    format_amount(inspection->slots_saving, "byte").text);
	return text;
}

static void print_class(FILE *out, const struct inspection *inspection)
{
	struct phrase mro = { "" };

	for (size_t i = 0; i < inspection->mro_count; i++)
		add_part(&mro, ", ", inspection->mro[i]);
	if (inspection->is_type)
		print_fact(out, "metatype", inspection->type);
	print_fact(out, "mro", mro.text);
	if (inspection->is_type)
		print_fact(out, "instances",
			   phrase_of("tp_basicsize %llu, tp_itemsize %llu, %s __dict__",
				     inspection->instance_basicsize, inspection->instance_itemsize,
				     inspection->instances_have_dict ? "with a" : "no")
				   .text);
}

static void print_rest(FILE *out, size_t total, size_t shown)
{
	if (total > shown)
		print_line(out, "and %s more", format_exact((s64)(total - shown)).text);
}

static int print_members(FILE *out, const char *title, const struct inspected_members *members)
{
	const struct grid_column columns[] = {
		{ .title = title, .left = true },
		{ .title = "OFFSET" },
		{ .title = "TYPE", .left = true },
		{ .title = "VALUE", .left = true },
	};
	size_t shown = 0;
	struct grid grid = { 0 };
	int err;

	if (!members->count)
		return 0;
	grid__add_columns(&grid, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < members->count; i++) {
		const struct inspected_member *member = &members->list[i];

		if (i >= SHOWN_MEMBERS && member->offset < 0)
			continue;
		shown++;
		grid__add(&grid, member->name);
		grid__add(&grid, member->offset < 0 ? "" : format_exact(member->offset).text);
		grid__add(&grid, member->type);
		grid__add(&grid, member->value);
	}
	fputc('\n', out);
	err = grid__print(&grid, out);
	print_rest(out, members->total, shown);
	return err;
}

static void print_referrers(FILE *out, const struct inspection *inspection)
{
	size_t shown = 0;

	if (inspection->referrer_total || inspection->unexplained > 0)
		fputs("\nREFERRERS\n", out);
	for (; shown < inspection->referrer_count && shown < SHOWN_REFERRERS; shown++) {
		const struct inspected_referrer *referrer = &inspection->referrers[shown];
		struct phrase times = { "" };

		if (referrer->references > 1)
			times = phrase_of("  x%s", format_exact((s64)referrer->references).text);
		print_line(out, "%-14s  %s%s",
			   referrer->address ? phrase_of("%#llx", referrer->address).text
					     : "running frame",
			   referrer->path, times.text);
	}
	print_rest(out, inspection->referrer_total, shown);
	if (inspection->unexplained > 0)
		print_line(out,
			   "%s not found: held from C, or by an expression that is being evaluated",
			   format_amount(inspection->unexplained, "reference").text);
}

int text_inspection(FILE *out, const struct inspection *inspection)
{
	int err;

	print_line(out, "%s at %#llx (id %llu)  pid %d  CPython %s", inspection->type,
		   inspection->address, inspection->address, inspection->pid, inspection->version);
	print_fact(out, "value",
		   phrase_of("%s%s", inspection->value,
			     inspection->value_hidden ? "  (--values shows the text)" : "")
			   .text);
	if (inspection->length >= 0)
		print_fact(out, "length", format_exact(inspection->length).text);
	print_fact(out, "refcount", refcount_text(inspection).text);
	print_fact(out, "shared", sharing_text(inspection->sharing).text);
	print_size(out, inspection);
	print_fact(out, "attributes", storage_text(inspection).text);
	print_class(out, inspection);
	err = print_members(out, "ATTRIBUTE", &inspection->attributes)
		      ?: print_members(out, "DESCRIPTOR", &inspection->descriptors);
	print_referrers(out, inspection);
	return err;
}
