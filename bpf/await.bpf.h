/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Holds a thread at a birth while user space puts a watchpoint on the object that it waits for. */
#pragma once

#include "stack.bpf.h"

#define LOOK_EVERY_BIRTHS 4096

/* Of the name's last part, and blind to case. User space has the last word. */
GLOBAL int hash_awaited_name(struct thread *t)
{
	u32 hash = NAME_HASH_START;

	for (u32 i = 0; t && i < sizeof(t->text); i++) {
		u8 byte = ((volatile u8 *)t->text)[i];

		if (!byte)
			break;
		hash = awaited_hash_step(hash, byte);
	}
	return hash;
}

static __always_inline bool is_awaited(struct process_state *p, struct thread *t, u64 object)
{
	struct awaited *awaited = &p->awaited;
	u64 type;

	if (awaited->what == AWAIT_TYPE) {
		type = read_pointer(object + p->layout.object_type);
		return type != awaited->rejected_type &&
		       read_text(t, read_pointer(type + p->layout.type_name)) &&
		       (u32)hash_awaited_name(t) == awaited->name_hash;
	}
	for (int i = 0; i < AWAITED_WORDS; i++)
		if (awaited->words[i] && read_pointer(awaited->words[i]) != awaited->values[i])
			return true;
	return ++awaited->births % (awaited->words[0] ? LOOK_EVERY_BIRTHS : 256) == 0;
}

GLOBAL int await_birth(struct process_state *p, struct thread *t, u64 object)
{
	struct event *event;

	if (!p || !t || !p->awaited.what || p->awaited.held || !is_awaited(p, t, object))
		return 0;
	event = new_event(p, t, EVENT_AWAITED, object);
	walk_stack(p, t, 0);
	event->time = bpf_ktime_get_ns();
	p->awaited.answered = false;
	p->awaited.held = event->time;
	if (!send(p, event,
		  sizeof(*event) + at_most(event->depth, MAX_FRAMES) * sizeof(struct raw_frame),
		  true) ||
	    !wait_for(t, &p->awaited.answered)) {
		/* Until user space is back, so that the target waits in vain just once. */
		p->awaited.what = AWAIT_NOTHING;
		lose(p, LOSS_GAP);
	}
	p->awaited.held = 0;
	return 0;
}
