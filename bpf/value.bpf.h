/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Sends the contents of a str or bytes. A newborn has none yet, so this is for deaths and id(). */
#pragma once

#include "names.bpf.h"

/* Puts the value after the event's frames, and sends both. Returns whether there was one. */
GLOBAL int send_value(struct process_state *p, struct thread *t)
{
	struct event_value *value;
	u64 depth, length;
	bool is_str;

	if (!p || !t || t->event.depth > MAX_FRAMES - VALUE_FRAMES ||
	    !read_text(t, t->event.object))
		return false;
	is_str = t->type.traits & TYPE_STR;
	locate_text(p, t, t->event.object, is_str);
	depth = at_most(t->event.depth, MAX_FRAMES - VALUE_FRAMES);
	length = at_most(t->span.bytes, sizeof(value->data));
	value = (struct event_value *)&t->frames[depth];
	if (!t->span.char_size || t->span.char_size > 4 ||
	    !read_bytes(value->data, length, t->span.address))
		return false;
	value->char_size = is_str ? t->span.char_size : 0;
	value->cut = t->span.bytes > length;
	value->length = length;
	t->event.flags |= FLAG_VALUE;
	t->event.time = bpf_ktime_get_ns();
	send(p, &t->event, sizeof(t->event) + depth * sizeof(struct raw_frame) + sizeof(*value),
	     false);
	return true;
}

static __always_inline int send_with_value(struct process_state *p, struct thread *t)
{
	if (p->values && t->type.traits & (TYPE_STR | TYPE_BYTES) && send_value(p, t))
		return 0;
	return send_event(p, t);
}
