/* SPDX-License-Identifier: BSD-2-Clause */
/* What `objsnoop inspect` found. */
#pragma once

#include <stddef.h>

#include "event.h"

#define INSPECTED_NAME 128
#define INSPECTED_VALUE 256
#define INSPECTED_PATH 1024
#define MAX_INSPECTED_MRO 64
#define MAX_INSPECTED_MEMBERS 500
#define MAX_INSPECTED_REFERRERS 50

enum sharing {
	SHARING_SMALL_INT = 1 << 0,
	SHARING_INTERNED = 1 << 1,
	SHARING_IMMORTAL = 1 << 2,
	SHARING_STATIC = 1 << 3,
};

enum storage {
	STORAGE_SLOTS = 1 << 0,
	STORAGE_INLINE_VALUES = 1 << 1, /* under keys that the class's instances share */
	STORAGE_DICT = 1 << 2,
	STORAGE_NO_DICT_YET = 1 << 3,
};

/* An attribute of an instance, or a descriptor of a type. */
struct inspected_member {
	char name[INSPECTED_NAME];
	char type[INSPECTED_NAME];
	char value[INSPECTED_VALUE];
	u64 address; /* 0 for a descriptor that is known only by its definition */
	s64 offset;  /* in the instance; negative unless it is a slot */
};

struct inspected_members {
	size_t total;
	size_t count;
	struct inspected_member list[MAX_INSPECTED_MEMBERS];
};

struct inspected_referrer {
	char path[INSPECTED_PATH];
	char type[INSPECTED_NAME];
	u64 address; /* 0 for a running frame */
	u64 references;
};

struct inspection {
	int pid;
	const char *version;
	u64 address;
	char type[MAX_TYPE_NAME];
	char value[INSPECTED_VALUE];
	bool value_hidden; /* it has text, which takes --values */
	s64 refcount;
	bool deferred; /* the refcount is not kept */
	bool tracked;
	s64 length; /* negative if it has none */
	u32 sharing;
	u32 storage;

	u64 size; /* as sys.getsizeof() gives it: the sum of the next six */
	u64 gc_prefix;
	u64 managed_prefix;
	u64 header;
	u64 fields;
	u64 items;
	u64 buffer;
	u64 attribute_bytes; /* of the inline values or the dict, which that leaves out */
	s64 slots_saving;
	u64 basicsize;
	u64 itemsize;

	/* A type's own; for any other object, that of its type. */
	char mro[MAX_INSPECTED_MRO][INSPECTED_NAME];
	size_t mro_count;
	struct inspected_members attributes;

	bool is_type;
	u64 instance_basicsize;
	u64 instance_itemsize;
	bool instances_have_dict;
	struct inspected_members descriptors;

	struct inspected_referrer referrers[MAX_INSPECTED_REFERRERS];
	size_t referrer_count;
	size_t referrer_total;
	s64 unexplained; /* references that were not found; negative if that cannot be told */
};
