/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* The program behind every uprobe. The cookie says whose probe it is and what the site means. */
#include "await.bpf.h"
#include "cookie.h"
#include "cost.bpf.h"
#include "exact.bpf.h"
#include "gate.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __always_inline u64 evaluate(const struct thread *t, u32 form, u32 reg, s64 offset)
{
	u64 value = t->registers[at_most(reg, REGISTERS - 1)] + offset;

	if (form == OPERAND_MEMORY)
		return read_pointer(value);
	return form == OPERAND_REGISTER ? value : (u64)offset;
}

static __always_inline int dispatch(struct process_state *p, struct thread *t, u64 bits)
{
	union cookie cookie = { bits };
	u64 first, second;
	struct hit hit;

	first = evaluate(t, cookie.first_form, cookie.first_reg, cookie.first_offset);
	second = evaluate(t, cookie.second_form, cookie.second_reg, cookie.second_offset);
	if (cookie.kind != SITE_BLOCK && cookie.kind != SITE_FREE)
		end_request(p, t);
	switch (cookie.kind) {
	case SITE_BIRTH:
		return exact_birth(p, t, first);
	case SITE_DEATH:
		hit.object = first;
		return report_death(p, t, &hit);
	case SITE_MALLOC:
		note_allocation(t, first);
		return note_request(p, t, REQUEST_OBJECT, 0, first);
	case SITE_CALLOC:
		note_allocation(t, first * second);
		return note_request(p, t, REQUEST_OBJECT, 0, first * second);
	case SITE_REALLOC:
		note_request(p, t, REQUEST_OBJECT, first, second);
		return note_reallocation(p, t, first, second);
	case SITE_BUFFER_MALLOC:
		return note_request(p, t, REQUEST_BUFFER, 0, first * second);
	case SITE_BUFFER_REALLOC:
		return note_growth(p, t, first, second);
	case SITE_BLOCK:
		return handle_block(p, t, first, second);
	case SITE_FREE:
		return note_free(p, t, first);
	case SITE_TRACK:
		return p->sees_buffers && first ? announce_buffer(p, t, first, second, 0) : 0;
	case SITE_AUDIT:
		if (first != p->id_event)
			return 0;
		hit = (struct hit){ .other = second, .clock = p->clock };
		return handle_id(p, t, &hit);
	case SITE_GC_START:
		return start_collection(p, t, first);
	case SITE_GC_MARKED:
		return look_before_finalizers(p, t);
	case SITE_GC_END:
		return end_collection(p, t);
	case SITE_GATE:
		return gate_called(p, t);
	case SITE_AWAITED:
		return await_birth(p, t, first);
	case SITE_SHUTDOWN:
		return handle_shutdown(p, t);
	}
	return 0;
}

/* Always returns 0: older kernels take anything else as a request to remove the probe. */
SEC("uprobe.s")
int on_site(struct pt_regs *regs)
{
	union cookie cookie = { bpf_get_attach_cookie(regs) };
	struct process_state *p = cookie.kind == SITE_IDLE ? NULL : active_process(cookie.slot);
	struct thread *t;
	u64 start;

	if (!p)
		return 0;
	if (p->must_wait)
		wait_for_room(p);
	t = current_thread(p);
	if (!t)
		return 0;
	start = start_timing(p, t);
	save_registers(t, regs);
	dispatch(p, t, cookie.bits);
	stop_timing(p, t, start, cookie.kind == SITE_MALLOC);
	return 0;
}
