// SPDX-License-Identifier: BSD-2-Clause
#include "output/inspection.h"
#include "output/jsonl.h"

/* @words are in the order of the bits. */
static void put_flags(struct jsonl *json, const char *key, u32 flags, const char *const *words)
{
	jsonl__open_array(json, key);
	for (int bit = 0; words[bit]; bit++)
		if (flags >> bit & 1)
			jsonl__word(json, NULL, words[bit]);
	jsonl__close_array(json);
}

static void put_size(struct jsonl *json, const struct inspection *inspection)
{
	jsonl__int(json, "size", (s64)inspection->size);
	jsonl__open_object(json, "size_parts");
	jsonl__int(json, "managed_prefix", (s64)inspection->managed_prefix);
	jsonl__int(json, "gc_prefix", (s64)inspection->gc_prefix);
	jsonl__int(json, "header", (s64)inspection->header);
	jsonl__int(json, "fields", (s64)inspection->fields);
	jsonl__int(json, "items", (s64)inspection->items);
	jsonl__int(json, "buffer", (s64)inspection->buffer);
	jsonl__close_object(json);
	jsonl__int(json, "basicsize", (s64)inspection->basicsize);
	jsonl__int(json, "itemsize", (s64)inspection->itemsize);
	jsonl__int(json, "attribute_bytes", (s64)inspection->attribute_bytes);
	jsonl__int_if(json, "slots_saving", inspection->slots_saving > 0, inspection->slots_saving);
}

static void put_members(struct jsonl *json, const char *key,
			const struct inspected_members *members)
{
	jsonl__open_array(json, key);
	for (size_t i = 0; i < members->count; i++) {
		const struct inspected_member *member = &members->list[i];

		jsonl__open_object(json, NULL);
		jsonl__string(json, "name", member->name);
		jsonl__string(json, "type", member->type);
		jsonl__int_if(json, "address", member->address, (s64)member->address);
		jsonl__int_if(json, "offset", member->offset >= 0, member->offset);
		if (member->value[0])
			jsonl__string(json, "value", member->value);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}

static void put_class(struct jsonl *json, const struct inspection *inspection)
{
	jsonl__open_array(json, "mro");
	for (size_t i = 0; i < inspection->mro_count; i++)
		jsonl__string(json, NULL, inspection->mro[i]);
	jsonl__close_array(json);
	if (!inspection->is_type)
		return;
	jsonl__string(json, "metatype", inspection->type);
	jsonl__open_object(json, "instances");
	jsonl__int(json, "basicsize", (s64)inspection->instance_basicsize);
	jsonl__int(json, "itemsize", (s64)inspection->instance_itemsize);
	jsonl__bool(json, "dict", inspection->instances_have_dict);
	jsonl__close_object(json);
	jsonl__int(json, "descriptor_count", (s64)inspection->descriptors.total);
	put_members(json, "descriptors", &inspection->descriptors);
}

static void put_referrers(struct jsonl *json, const struct inspection *inspection)
{
	jsonl__int(json, "referrer_count", (s64)inspection->referrer_total);
	jsonl__open_array(json, "referrers");
	for (size_t i = 0; i < inspection->referrer_count; i++) {
		const struct inspected_referrer *referrer = &inspection->referrers[i];

		jsonl__open_object(json, NULL);
		jsonl__string(json, "path", referrer->path);
		jsonl__string(json, "type", referrer->type);
		jsonl__int_if(json, "address", referrer->address, (s64)referrer->address);
		jsonl__int(json, "references", (s64)referrer->references);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
	jsonl__int_if(json, "references_from_c", inspection->unexplained >= 0,
		      inspection->unexplained);
}

int json_inspection(FILE *out, const struct inspection *inspection)
{
	static const char *const sharing[] = { "small_int", "interned", "immortal", "static",
					       NULL };
	static const char *const storage[] = { "slots", "inline_values", "dict", "no_dict_yet",
					       NULL };
	struct jsonl json;
	int err;

	jsonl__init(&json, out, NULL);
	jsonl__begin(&json, "object");
	jsonl__int(&json, "pid", inspection->pid);
	jsonl__int(&json, "address", (s64)inspection->address);
	jsonl__string(&json, "type", inspection->type);
	jsonl__string(&json, "value", inspection->value);
	jsonl__int_if(&json, "length", inspection->length >= 0, inspection->length);
	jsonl__int_if(&json, "refcount", !inspection->deferred, inspection->refcount);
	jsonl__bool(&json, "immortal", inspection->sharing & SHARING_IMMORTAL);
	jsonl__bool(&json, "tracked", inspection->tracked);
	put_flags(&json, "shared", inspection->sharing, sharing);
	put_size(&json, inspection);
	put_class(&json, inspection);
	put_flags(&json, "storage", inspection->storage, storage);
	jsonl__int(&json, "attribute_count", (s64)inspection->attributes.total);
	put_members(&json, "attributes", &inspection->attributes);
	put_referrers(&json, inspection);
	err = jsonl__end(&json);
	jsonl__clear(&json);
	return err;
}
