/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Runs after each write to a watched refcount. It uses the maps of the tracer. */
#define CANNOT_SLEEP
#include "watch.h"
#include "stack.bpf.h"

#include <linux/bpf_perf_event.h>

#define MAX_BYTECODE (256 * 1024)
/* The detail takes the room of the other frames. */
#define MOST_FRAMES (MAX_FRAMES - sizeof(struct refcount_detail) / sizeof(struct raw_frame))
#define MAX_NESTED_GENERATORS 64

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct watch_state watch;
u32 sent_codes[SENT_CODES];

/* Leaves bytes in the span if it fails. */
static long send_bytecode_chunk(u32 round, struct context *context)
{
	struct event *event = (struct event *)context->t->code_event;
	struct span *rest = &context->t->span;
	u64 length = at_most(rest->bytes, CODE_CHUNK - sizeof(*event));

	event->other = round * (CODE_CHUNK - sizeof(*event));
	event->size = length;
	if (!read_bytes(event + 1, length, rest->address + event->other) ||
	    !send(context->p, event, sizeof(*event) + length, false))
		return BREAK;
	rest->bytes -= length;
	return rest->bytes ? CONTINUE : BREAK;
}

/* Of the top frame, at first sight: a module's code dies as soon as it has run. */
GLOBAL int send_bytecode(struct process_state *p, struct thread *t)
{
	struct context context = { p, t };
	u64 start, size;
	u32 *sent;

	if (!p || !t || !t->event.depth)
		return 0;
	sent = &sent_codes[at_most(t->frames[0].code % SENT_CODES, SENT_CODES - 1)];
	if (*sent == t->frames[0].code)
		return 0;
	start = t->top_code + p->layout.code_bytecode;
	if (p->layout.minor < 11) {
		start = read_pointer(start);
		size = read_pointer(start + p->layout.var_size);
		start += p->layout.bytes_data;
	} else {
		size = read_pointer(t->top_code + p->layout.var_size) * CODE_UNIT;
	}
	t->span = (struct span){ start, at_most(size, MAX_BYTECODE), 1 };
	*(struct event *)t->code_event = (struct event){ .kind = EVENT_BYTECODE,
							 .process = p->serial,
							 .type = t->frames[0].code };
	bpf_loop(MAX_BYTECODE, send_bytecode_chunk, &context, 0);
	if (!t->span.bytes)
		*sent = t->frames[0].code;
	return 0;
}

/*
 * From 3.11 a function's frame is unlinked before its locals are released, so its caller seems to
 * do that. But the frame still takes up room on the thread's stack of frames, beyond the caller's.
 */
GLOBAL int has_callee_frame(struct process_state *p, struct thread *t)
{
	const struct py_layout *layout;
	u64 frame, code;
	s32 slots = 0, stack = 0;
	u8 owner = 1;

	if (!p || !t || p->layout.minor < 11)
		return false;
	layout = &p->layout;
	frame = t->top_frame;
	for (int i = 0; i < MAX_NESTED_GENERATORS && frame; i++) {
		if (!read_value(&owner, frame + layout->frame_owner) || !owner)
			break;
		frame = read_pointer(frame + layout->frame_previous);
	}
	code = read_pointer(frame + layout->frame_code) & ~STACKREF_TAG;
	if (owner || !read_value(&slots, code + watch.code_slot_count) ||
	    !read_value(&stack, code + watch.code_stack_size))
		return false;
	return read_pointer(thread_state(p, t) + layout->thread_stack_top) !=
	       frame + layout->frame_localsplus + (slots + stack) * sizeof(u64);
}

static __always_inline bool read_write(struct life_write *write, u64 instruction)
{
	u64 object = watch.life.object;
	u32 constant = 0;

	if (watch.life.resizable)
		read_value(&constant, instruction - sizeof(constant));
	write->stored_one = constant == 1;
	if (watch.life.has_gc_header)
		return read_bytes(write, 2 * GC_PREFIX, object - GC_PREFIX);
	return read_bytes(&write->header, GC_PREFIX, object);
}

GLOBAL int take_write(struct process_state *p, u64 instruction, u64 stack, u64 frame_pointer)
{
	struct life_write write = { 0 };
	struct refcount_detail *detail;
	struct thread *t;
	u64 frame_bytes;
	s64 delta;

	if (!p || life__over(&watch.life))
		return 0;
	if (!read_write(&write, instruction))
		return lose(p, LOSS_READ_FAILED);
	delta = life__step(&watch.life, &p->layout, &write);
	t = delta && watch.recording ? current_thread(p) : NULL;
	if (!t)
		return 0;

	new_event(p, t, EVENT_REFCOUNT, watch.life.object)->size = watch.life.count;
	t->event.other = instruction;
	watch.garbage = (watch.garbage || write.gc_previous & GC_COLLECTING) && collecting(p, t);
	t->event.flags = watch.garbage ? FLAG_BY_GC : 0;
	walk_stack(p, t, 0);
	send_bytecode(p, t);

	t->event.depth = frame_bytes = at_most(t->event.depth, MOST_FRAMES);
	frame_bytes *= sizeof(struct raw_frame);
	detail = (void *)t->frames + frame_bytes;
	detail->delta = delta;
	detail->stack_pointer = stack;
	detail->frame_pointer = frame_pointer;
	detail->callee_frame = has_callee_frame(p, t);
	detail->stack_bytes = read_value(&detail->stack, stack) ? sizeof(detail->stack) : 0;
	t->event.time = bpf_ktime_get_ns();
	return send(p, &t->event, sizeof(t->event) + frame_bytes + sizeof(*detail),
		    life__over(&watch.life));
}

SEC("perf_event")
int on_write(struct bpf_perf_event_data *context)
{
	struct process_state *p = bpf_map_lookup_elem(&processes, &watch.slot);
	u64 start = bpf_ktime_get_ns();

	/* It is inactive for a moment at the start, when a death must not go unseen. */
	if (!p || (!p->active && watch.recording))
		return 0;
	take_write(p, context->regs.rip, context->regs.rsp, context->regs.rbp);
	__sync_fetch_and_add(&p->handler_ns, watch.trap_ns + bpf_ktime_get_ns() - start);
	return 0;
}
