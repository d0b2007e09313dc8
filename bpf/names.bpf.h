/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/*
 * Gives ids to code objects and types, and sends their names at first sight: a short program is
 * gone before user space could read them. Both kinds die, and their addresses are reused. Where
 * every birth is seen, the birth retires the old name. Elsewhere a use checks the contents, unless
 * the gate vouches that no code object has died since the last check.
 */
#pragma once

#include "ring.bpf.h"

#define MAX_NAMES 65536 /* the least used are forgotten, and sent again if need be */
#define MAX_NAME_CHUNKS 8
#define MAX_LINE_TABLE_CHUNKS 8192

/* Bits of tp_flags. They are part of CPython's ABI. */
#define TPFLAGS_INLINE_VALUES (1 << 2)
#define TPFLAGS_MANAGED_WEAKREF (1 << 3)
#define TPFLAGS_MANAGED_DICT (1 << 4)
#define TPFLAGS_HEAPTYPE (1 << 9)
#define TPFLAGS_HAVE_GC (1 << 14)
#define TPFLAGS_TYPE_SUBCLASS (1U << 31)
#define GC_PREFIX 16
#define MANAGED_PREFIX 16

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_NAMES);
	__type(key, struct address_key);
	__type(value, struct name);
} names SEC(".maps");

static __always_inline u64 stir(u64 stamp, u64 word)
{
	stamp = (stamp ^ word) * 0x9e3779b97f4a7c15ULL;
	return stamp ^ stamp >> 32;
}

static __always_inline struct memo *memo_for(struct thread *t, u64 address)
{
	return &t->memo[at_most(stir(0, address) % MEMO_SLOTS, MEMO_SLOTS - 1)];
}

/* The thread's own memo is several times quicker than the map. */
static OWN_FRAME bool recall(struct process_state *p, struct thread *t, u64 address,
			     struct name *name)
{
	struct address_key key = key_of(p, address);
	struct memo *memo = memo_for(t, address);
	const struct name *known;

	if (memo->address != address || memo->epoch != p->name_epoch) {
		known = bpf_map_lookup_elem(&names, &key);
		if (!known)
			return false;
		*memo = (struct memo){ address, p->name_epoch, *known };
	}
	*name = memo->name;
	return true;
}

static __always_inline void forget_name(struct process_state *p, u64 address)
{
	struct address_key key = key_of(p, address);

	bpf_map_delete_elem(&names, &key);
	__sync_fetch_and_add(&p->name_epoch, 1);
}

static OWN_FRAME void remember(struct process_state *p, u64 address, const struct name *name)
{
	struct address_key key = key_of(p, address);
	struct name copy = *name; /* Linux 6.1 takes no value from a global function's argument */

	bpf_map_update_elem(&names, &key, &copy, BPF_ANY);
	/* User space drops the address's last name, so no memo may go on using it. */
	__sync_fetch_and_add(&p->name_epoch, 1);
}

static __always_inline u32 new_name_id(void)
{
	struct shared_state *shared = shared_state();

	return shared ? __sync_fetch_and_add(&shared->last_name_id, 1) + 1 : 0;
}

/* Reads as much of t->text as lies in mapped memory. */
static __always_inline bool read_text(struct thread *t, u64 address)
{
	return read_value(&t->text, address) ||
	       read_bytes(t->text, at_most(to_page_end(address), sizeof(t->text)), address);
}

/* Hashes the name in t->text, and says in the lowest bit whether it has a module's prefix. */
GLOBAL int hash_type_name(struct thread *t, u32 length)
{
	u32 hash = NAME_HASH_START, dotted = 0;

	if (!t)
		return 0;
	for (u32 i = 0; i < sizeof(t->text) && i < length; i++) {
		u8 byte = ((volatile u8 *)t->text)[i];

		if (!byte)
			break;
		dotted |= (((byte ^ '.') - 1) >> 8) & 1;
		hash = name_hash_step(hash, byte);
	}
	return hash << 1 | dotted;
}

GLOBAL int builtin_traits(struct process_state *p, u32 hash)
{
	for (int i = 0; p && i < MAX_NAMED_TYPES; i++)
		if (p->named_types[i].hash << 1 == (hash & ~1))
			return p->named_types[i].traits;
	return 0;
}

GLOBAL int describe_type(struct process_state *p, struct thread *t)
{
	const struct py_layout *layout;
	struct name *type;
	u32 flags, traits = 0, prefix = 0;

	if (!p || !t)
		return 0;
	layout = &p->layout;
	type = &t->type;
	flags = FIELD(u32, t->fields, layout->type_flags);
	if (!(flags & TPFLAGS_HEAPTYPE) || type->stamp & 1)
		traits = builtin_traits(p, type->stamp);
	traits |= flags & TPFLAGS_HEAPTYPE ? TYPE_HEAP : 0;
	traits |= flags & TPFLAGS_HAVE_GC ? TYPE_GC : 0;
	traits |= flags & TPFLAGS_TYPE_SUBCLASS ? TYPE_NAMES_OTHERS : 0;
	traits |= flags & TPFLAGS_INLINE_VALUES && layout->minor >= 13 ? TYPE_INLINE_VALUES : 0;
	if (FIELD(u64, t->fields, layout->type_finalize) | FIELD(u64, t->fields, layout->type_del))
		traits |= TYPE_FINALIZER;
	if (flags & TPFLAGS_HAVE_GC && !layout->free_threaded)
		prefix += GC_PREFIX;
	if (flags & (TPFLAGS_MANAGED_DICT | TPFLAGS_MANAGED_WEAKREF) && layout->minor >= 11)
		prefix += MANAGED_PREFIX;
	type->basicsize = FIELD(u64, t->fields, layout->type_basicsize);
	type->itemsize = FIELD(u64, t->fields, layout->type_itemsize);
	type->traits = traits;
	type->prefix = prefix;
	return 0;
}

/* Fills t->type for the type at t->type_address. Returns whether it could. */
GLOBAL int identify_type(struct process_state *p, struct thread *t)
{
	u64 address, stamp;
	bool known;

	if (!p || !t)
		return false;
	address = t->type_address;
	known = recall(p, t, address, &t->type);
	if (known && (p->sees_all_births || !(t->type.traits & TYPE_HEAP)))
		return true;
	if (!read_bytes(t->fields, at_most(p->layout.type_finalize + 8, sizeof(t->fields)),
			address) ||
	    !read_text(t, FIELD(u64, t->fields, p->layout.type_name)))
		return lose(p, LOSS_READ_FAILED);
	stamp = stir(FIELD(u64, t->fields, p->layout.type_basicsize),
		     FIELD(u64, t->fields, p->layout.type_finalize));
	stamp = stamp << 32 | (u32)hash_type_name(t, sizeof(t->text));
	if (known && t->type.stamp == stamp)
		return true;

	t->type.stamp = stamp;
	t->type.id = new_name_id();
	describe_type(p, t);
	t->type_event.kind = EVENT_TYPE;
	t->type_event.process = p->serial;
	t->type_event.id = t->type.id;
	t->type_event.address = address;
	for (u32 i = 0; i < ARRAY_SIZE(t->text); i++)
		((volatile u64 *)t->type_event.name)[i] = t->text[i];
	if (!send(p, &t->type_event, sizeof(t->type_event), false))
		return false;
	remember(p, address, &t->type);
	return true;
}

/* Reads the object's header into t->header, and fills t->type. */
static OWN_FRAME bool identify_object(struct process_state *p, struct thread *t, u64 object)
{
	if (!read_header(p, &t->header, object))
		return lose(p, LOSS_READ_FAILED);
	t->type_address = header__type(&p->layout, &t->header);
	return identify_type(p, t);
}

/* Fills t->span for the str or bytes @object, whose first bytes are in t->text. */
GLOBAL int locate_text(struct process_state *p, struct thread *t, u64 object, bool is_str)
{
	struct span *span;
	const struct py_layout *layout;
	u32 state;

	if (!p || !t)
		return 0;
	span = &t->span;
	layout = &p->layout;
	if (!is_str) {
		*span = (struct span){ object + layout->bytes_data,
				       FIELD(u64, t->text, layout->var_size), 1 };
		return 0;
	}
	state = FIELD(u32, t->text, layout->str_state) >> layout->str_kind_shift;
	span->char_size = state & 7;
	span->bytes = FIELD(u64, t->text, layout->str_length) * span->char_size;
	if (!(state & 8))
		span->address = FIELD(u64, t->text, layout->str_data_pointer);
	else
		span->address =
			object + (state & 16 ? layout->str_ascii_data : layout->str_compact_data);
	return 0;
}

static __always_inline u64 code_part(const struct process_state *p, struct thread *t, u32 part)
{
	const struct py_layout *layout = &p->layout;
	s32 name = layout->code_qualname == ABSENT ? layout->code_name : layout->code_qualname;

	return FIELD(u64, t->fields,
		     part == CODE_FILE	     ? layout->code_filename
		     : part == CODE_FUNCTION ? name
					     : layout->code_line_table);
}

/* Stirs into t->code.stamp the length and as much of the part's contents as one read gives. */
GLOBAL int stamp_code_part(struct process_state *p, struct thread *t, u32 part)
{
	u64 object, start, end, stamp;

	if (!p || !t)
		return false;
	object = code_part(p, t, part);
	if (!read_text(t, object))
		return false;
	locate_text(p, t, object, part != CODE_LINE_TABLE);
	start = (t->span.address - object) / 8;
	end = t->span.address - object + t->span.bytes;
	stamp = stir(t->code.stamp, t->span.bytes);
	for (u32 i = 0; i < ARRAY_SIZE(t->text) && start + i < ARRAY_SIZE(t->text); i++) {
		u64 word = FIELD(u64, t->text, (start + i) * 8), left = end - (start + i) * 8;

		if (left < 8) {
			stamp = stir(stamp, word & ((1ULL << left * 8) - 1));
			break;
		}
		stamp = stir(stamp, word);
	}
	t->code.stamp = stamp;
	return true;
}

/* Clears the span's address if it fails. */
static long send_chunk(u32 round, struct context *context)
{
	struct code_event *event = (struct code_event *)context->t->code_event;
	struct span *rest = &context->t->span;
	u64 length = at_most(rest->bytes, CODE_CHUNK);

	event->length = length;
	event->last = event->part == CODE_LINE_TABLE &&
		      (length == rest->bytes || round == MAX_LINE_TABLE_CHUNKS - 1);
	if (!read_bytes(event->data, length, rest->address) ||
	    !send(context->p, event, sizeof(*event) + length, false)) {
		rest->address = 0;
		return BREAK;
	}
	rest->address += length;
	rest->bytes -= length;
	return rest->bytes ? CONTINUE : BREAK;
}

GLOBAL int send_code_part(struct process_state *p, struct thread *t, u32 part)
{
	struct context context = { p, t };
	struct code_event *event;
	u64 object;

	if (!p || !t)
		return false;
	object = code_part(p, t, part);
	if (!read_text(t, object))
		return false;
	locate_text(p, t, object, part != CODE_LINE_TABLE);
	event = (struct code_event *)t->code_event;
	event->part = part;
	event->char_size = t->span.char_size;
	bpf_loop(part == CODE_LINE_TABLE ? MAX_LINE_TABLE_CHUNKS : MAX_NAME_CHUNKS, send_chunk,
		 &context, 0);
	return t->span.address != 0;
}

/* From 3.12 every code object has a version number of its own, which spares reading its parts. */
static __always_inline bool stamp_code(struct process_state *p, struct thread *t)
{
	u32 version = p->layout.code_version == ABSENT
			      ? 0
			      : FIELD(u32, t->fields, p->layout.code_version);

	t->code.stamp = stir(stir(version, code_part(p, t, CODE_LINE_TABLE)),
			     FIELD(u32, t->fields, p->layout.code_first_line));
	return version || p->sees_all_births ||
	       (stamp_code_part(p, t, CODE_FILE) && stamp_code_part(p, t, CODE_FUNCTION) &&
		stamp_code_part(p, t, CODE_LINE_TABLE));
}

static OWN_FRAME void mark_checked(struct process_state *p, struct thread *t, u64 address)
{
	struct address_key key = key_of(p, address);
	struct name *known = bpf_map_lookup_elem(&names, &key);

	memo_for(t, address)->name.checked_era = t->code_era;
	if (known && known->id == t->code.id)
		known->checked_era = t->code_era;
}

GLOBAL int inspect_code(struct process_state *p, struct thread *t, u64 address, bool known)
{
	struct code_event *event;
	u64 known_stamp;

	if (!p || !t)
		return false;
	known_stamp = t->code.stamp;
	if (!read_bytes(t->fields, at_most(p->code_bytes, MAX_CODE_BYTES), address) ||
	    !stamp_code(p, t))
		return false;
	if (known && t->code.stamp == known_stamp) {
		mark_checked(p, t, address);
		return true;
	}

	t->code.id = new_name_id();
	t->code.checked_era = t->code_era;
	t->code.first_traceable = p->layout.code_first_traceable == ABSENT
					  ? 0
					  : FIELD(s32, t->fields, p->layout.code_first_traceable);
	event = (struct code_event *)t->code_event;
	event->kind = EVENT_CODE;
	event->process = p->serial;
	event->id = t->code.id;
	event->address = address;
	event->first_line = FIELD(s32, t->fields, p->layout.code_first_line);
	if (!send_code_part(p, t, CODE_FILE) || !send_code_part(p, t, CODE_FUNCTION) ||
	    !send_code_part(p, t, CODE_LINE_TABLE))
		return false;
	remember(p, address, &t->code);
	return true;
}

/* Fills t->code for the code object at @address. */
static __always_inline bool identify_code(struct process_state *p, struct thread *t, u64 address)
{
	bool known = recall(p, t, address, &t->code);

	if (known && (p->sees_all_births || (t->code_era && t->code.checked_era == t->code_era)))
		return true;
	return inspect_code(p, t, address, known);
}
