/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Walks the Python stack of the running thread. Line numbers are left to user space. */
#pragma once

#include "names.bpf.h"
#include "x86_64.bpf.h"

#define STACKREF_TAG 3
#define CODE_UNIT 2
#define WHOLE_STACK MAX_FRAMES

/* 0 while the thread has none, as at the very start of the interpreter. */
static OWN_FRAME u64 thread_state(const struct process_state *p, struct thread *t)
{
	if (p->layout.runtime_current_thread != ABSENT)
		return read_pointer(p->runtime + p->layout.runtime_current_thread);
	if (!t->thread_state_slot)
		t->thread_state_slot = find_thread_state_slot(p);
	return t->thread_state_slot ? read_pointer(t->thread_state_slot) : 0;
}

/* Whether any thread of this interpreter is in a collection. */
static OWN_FRAME bool collecting(const struct process_state *p, struct thread *t)
{
	u64 state = thread_state(p, t);
	s32 flag = 0;

	if (state)
		read_value(&flag, read_pointer(state + p->layout.thread_interpreter) +
					  p->layout.interpreter_collecting);
	return flag;
}

/*
 * Reads cost per call, not per byte. From 3.11 a frame's callers lie just below it, so each read
 * also takes what comes before the frame in its page.
 */
static __always_inline bool load_frame(const struct process_state *p, struct thread *t, u64 frame)
{
	u64 end = frame + p->frame_bytes, behind = frame % PAGE_SIZE;

	if (frame >= t->window_start && end <= t->window_end)
		return true;
	if (p->layout.minor < 11)
		behind = 0;
	t->window_start = frame - at_most(behind, FRAME_WINDOW);
	t->window_end = end;
	return read_bytes(t->window, at_most(end - t->window_start, sizeof(t->window)),
			  t->window_start);
}

#define FRAME_FIELD(type, t, offset) \
	FIELD(type, (t)->window, (t)->frame - (t)->window_start + (offset))

/* From 3.11 on. Without a GIL each thread may run its own copy. */
static OWN_FRAME u64 bytecode_of(const struct process_state *p, struct thread *t, u64 code)
{
	const struct py_layout *layout = &p->layout;
	u64 copy = layout->frame_tlbc_index == ABSENT
			   ? 0
			   : FRAME_FIELD(u32, t, layout->frame_tlbc_index);

	if (!copy)
		return code + layout->code_bytecode;
	return read_pointer(read_pointer(code + layout->code_tlbc) + layout->tlbc_entries +
			    copy * 8);
}

static __always_inline bool is_app_code(u32 id)
{
	struct shared_state *shared = shared_state();

	return shared && shared->app_code[at_most(id % APP_CODE_SLOTS, APP_CODE_SLOTS - 1)] == id;
}

/* Adds the loaded frame to the event, if Python itself would show it. False if it is unreadable. */
static __always_inline bool add_frame(struct process_state *p, struct thread *t)
{
	const struct py_layout *layout = &p->layout;
	u64 code = FRAME_FIELD(u64, t, layout->frame_code) & ~STACKREF_TAG, instruction;
	u8 owner = layout->minor < 11 ? 0 : FRAME_FIELD(u8, t, layout->frame_owner);
	u32 depth = t->event.depth;
	s32 offset;

	if (layout->frame_first_shim_owner != ABSENT && owner >= layout->frame_first_shim_owner)
		return true;
	if (!identify_code(p, t, code))
		return false;
	if (layout->minor < 11) {
		offset = FRAME_FIELD(s32, t, layout->frame_instruction) *
			 (layout->minor == 9 ? 1 : CODE_UNIT);
		instruction = offset;
	} else {
		instruction = FRAME_FIELD(u64, t, layout->frame_instruction);
		offset = instruction - bytecode_of(p, t, code);
		if (owner != layout->frame_generator_owner &&
		    offset < t->code.first_traceable * CODE_UNIT)
			return true;
	}
	if (depth == MAX_FRAMES) {
		t->event.flags |= FLAG_STACK_CUT;
		t->frames_wanted = 0;
		return true;
	}
	if (!depth) {
		t->top_frame = t->frame;
		t->top_code = code;
		t->top_instruction = instruction;
	}
	t->frames[at_most(depth, MAX_FRAMES - 1)] = (struct raw_frame){ t->code.id, offset };
	t->event.depth = depth + 1;
	if (t->frames_wanted > MAX_FRAMES && t->app_callers < WHOLE_STACK &&
	    is_app_code(t->code.id))
		t->frames_wanted = depth + 1 + t->app_callers;
	return true;
}

static long visit_frame(u32 round, struct context *context)
{
	struct process_state *p = context->p;
	struct thread *t = context->t;

	(void)round;
	if (!t->frame || t->event.depth >= t->frames_wanted)
		return BREAK;
	if (!load_frame(p, t, t->frame) || !add_frame(p, t)) {
		lose(p, LOSS_STACK_BROKEN);
		return BREAK;
	}
	t->frame = FRAME_FIELD(u64, t, p->layout.frame_previous);
	return CONTINUE;
}

/* Gives t->event its frames, up to the nearest one of app code and @app_callers more. */
GLOBAL int walk_stack(struct process_state *p, struct thread *t, u32 app_callers)
{
	struct context context = { p, t };
	u64 state, frame;

	if (!p || !t)
		return 0;
	state = thread_state(p, t);
	t->top_frame = 0;
	if (!state)
		return 0;
	if (!read_value(&frame, state + p->layout.thread_frame) ||
	    (p->layout.cframe_frame != ABSENT &&
	     !read_value(&frame, frame + p->layout.cframe_frame)))
		return lose(p, LOSS_NO_THREAD_STATE);
	t->frame = frame;
	t->window_end = 0;
	t->frames_wanted = MAX_FRAMES + 1;
	t->app_callers = p->whole_stacks ? WHOLE_STACK : app_callers;
	/* Each Python frame may come with a shim or two. */
	bpf_loop(4 * MAX_FRAMES, visit_frame, &context, 0);
	return 0;
}
