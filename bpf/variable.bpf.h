/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Finds what the variable holds that the running call's result is about to be stored in. */
#pragma once

#include "stack.bpf.h"

#define MAX_INSTRUCTIONS_TO_STORE 6
#define MAX_DICT_PROBES 32
#define DICT_PERTURB_SHIFT 5
#define DICT_INDEX_EMPTY (-1)
#define KEYS_KIND_GENERAL 0

/* Names in code and in namespaces are interned, so identity is enough. */
static long probe_dict(u32 round, struct context *context)
{
	struct dict_search *search = &context->t->search;
	u64 entries = search->indices + (search->mask + 1) * search->width, pair[2];
	u32 unused_bits = 32 - 8 * search->width;
	s32 index;

	(void)round;
	if (!read_value(&index, search->indices + (search->at & search->mask) * search->width))
		return BREAK;
	index = (s32)((u32)index << unused_bits) >> unused_bits;
	if (index == DICT_INDEX_EMPTY)
		return BREAK;
	if (index >= 0 &&
	    read_value(&pair, entries + (index + 1) * search->entry_size - sizeof(pair)) &&
	    pair[0] == search->name) {
		search->value = pair[1];
		return BREAK;
	}
	search->perturb >>= DICT_PERTURB_SHIFT;
	search->at = (search->at & search->mask) * 5 + search->perturb + 1;
	return CONTINUE;
}

static __always_inline u64 look_up(struct process_state *p, struct thread *t, u64 dict, u64 name)
{
	const struct py_layout *layout = &p->layout;
	struct dict_search *search = &t->search;
	struct context context = { p, t };
	u64 keys = read_pointer(dict + layout->dict_keys), size;
	u8 log2_size = 0, kind = KEYS_KIND_GENERAL;

	if (layout->keys_log2_size == ABSENT) {
		size = read_pointer(keys + layout->keys_size);
	} else {
		read_value(&log2_size, keys + layout->keys_log2_size);
		read_value(&kind, keys + layout->keys_kind);
		size = 1ULL << (log2_size & 31);
	}
	search->name = name;
	search->indices = keys + layout->keys_indices;
	search->mask = size - 1;
	search->width = size <= 0x80 ? 1 : size <= 0x8000 ? 2 : 4;
	search->entry_size = kind == KEYS_KIND_GENERAL ? 24 : 16;
	search->at = search->perturb = read_pointer(name + layout->str_hash);
	search->value = 0;
	bpf_loop(MAX_DICT_PROBES, probe_dict, &context, 0);
	return search->value;
}

/* Whether the variable that this instruction of the top frame stores to holds @object. */
GLOBAL int stores_over(struct process_state *p, struct thread *t, u32 role, u32 index, u64 object)
{
	const struct py_layout *layout;
	u64 value, name;
	s32 locals = 0;

	if (!p || !t)
		return false;
	layout = &p->layout;
	if (role == OPCODE_STORE_NAME || role == OPCODE_STORE_GLOBAL) {
		name = read_pointer(read_pointer(t->top_code + layout->code_names) +
				    layout->tuple_items + index * 8ULL);
		value = read_pointer(t->top_frame + (role == OPCODE_STORE_NAME
							     ? layout->frame_locals
							     : layout->frame_globals));
		return look_up(p, t, value, name) == object;
	}
	if (role == OPCODE_STORE_FAST_PAIR)
		index >>= 4;
	if (role == OPCODE_STORE_DEREF && layout->minor < 11)
		read_value(&locals, t->top_code + layout->code_nlocals);
	value = read_pointer(t->top_frame + layout->frame_localsplus + (index + locals) * 8ULL) &
		~STACKREF_TAG;
	if (role == OPCODE_STORE_DEREF)
		value = read_pointer(value + layout->cell_value);
	return value == object;
}

/* Needs walk_stack() first. */
GLOBAL int result_replaces(struct process_state *p, struct thread *t, u64 object)
{
	u32 argument = 0;
	u64 at;

	if (!p || !t || !t->top_frame)
		return false;
	at = t->top_instruction;
	if (p->layout.minor < 11)
		at += read_pointer(t->top_code + p->layout.code_bytecode) + p->layout.bytes_data;
	for (int step = 0, call_step = 0; step < MAX_INSTRUCTIONS_TO_STORE; step++) {
		struct opcode opcode;
		u8 unit[CODE_UNIT];

		if (!read_value(&unit, at))
			return false;
		opcode = p->opcodes[unit[0]];
		argument = argument << 8 | unit[1];
		if (step == call_step) {
			if (opcode.role == OPCODE_PRECALL)
				call_step++;
			else if (opcode.role != OPCODE_CALL)
				return false;
		} else if (opcode.role >= OPCODE_STORE_FAST) {
			return stores_over(p, t, opcode.role, argument, object);
		} else if (opcode.role == OPCODE_JUMP) {
			at += (u64)argument * (p->layout.minor == 9 ? 1 : CODE_UNIT);
		} else if (opcode.role != OPCODE_EXTENDED_ARG && opcode.role != OPCODE_COPY) {
			return false;
		}
		if (opcode.role != OPCODE_EXTENDED_ARG)
			argument = 0;
		at += CODE_UNIT * (1 + opcode.caches);
	}
	return false;
}
