// SPDX-License-Identifier: BSD-2-Clause
/* Wraps id(). The object and the int may both be gone in nanoseconds, so the watch starts here. */
#include "resident.h"

#define TYPE_HAS_GC (1UL << 14)
#define CALLS_PER_STEP 4 /* between two halvings of the addresses, once the credit is gone */

/* The object is an argument, and so it and its type are alive. */
static u32 header_size(u64 object)
{
	u64 type = *(const u64 *)(object + gate.setup.object_type);
	u64 flags = *(const u64 *)(type + gate.setup.type_flags);

	return (flags & TYPE_HAS_GC ? gate.setup.gc_header : 0) +
	       (flags & gate.setup.managed_flags ? GRAIN : 0);
}

static void watch_id(u64 object, u64 bits)
{
	u64 *slot = watch__find(object);

	if (slot)
		__atomic_fetch_or(slot, WATCH_ID, __ATOMIC_RELAXED);
	else
		watch__add(object | WATCH_ID | bits);
}

static __attribute__((noinline)) u64 follow_id(u64 (*next)(u64, u64), u64 module, u64 object)
{
	u64 result = next(module, object);
	enum gate_mode mode = current_mode();

	if (mode == GATE_OFF)
		hooks__take_out(ID_HOOKS);
	if (mode == GATE_OFF || !result)
		return result;

	watch_id(object, watch_header(header_size(object)));
	watch_id(result, WATCH_PLACED);
	gate.counters.id_calls++;
	if (mode == GATE_SAMPLING && --gate.pace.id_credit <= 0) {
		gate.pace.id_credit = CALLS_PER_STEP;
		gate.pace.id_mask = gate.pace.id_mask << 1 | 1;
	}
	lane__call(current_lane(), (union gate_message){ .call = GATE_ID, .weight = 1 }, object,
		   result, 0);
	return result;
}

bool afford_death_place(u64 entry)
{
	if (!(entry & WATCH_ID) || entry & WATCH_PLACED || gate.mode != GATE_IDS ||
	    gate.pace.credit <= 0)
		return false;
	gate.pace.credit--;
	gate.counters.samples++;
	return true;
}

/* From 3.13, and only if objsnoop has asked. The watch goes on: a finalizer may undo this death. */
void on_death(u64 object)
{
	u64 *slot = watch__find(object);

	if (!slot || !(READ_ONCE(*slot) & WATCH_SAMPLED || afford_death_place(READ_ONCE(*slot))))
		return;
	__atomic_fetch_or(slot, WATCH_PLACED, __ATOMIC_RELAXED);
	lane__call(current_lane(), (union gate_message){ .call = GATE_DYING }, object, 0, 0);
}

u64 hooked_id(u64 module, u64 object)
{
	u64 (*next)(u64, u64) = (void *)gate.setup.hooks[HOOK_ID].original;

	if (!((object + gate.seed) * HASH_MULTIPLIER >> 32 & gate.pace.id_mask))
		return follow_id(next, module, object);
	if (!gate.counters.ids_skipped)
		gate.counters.ids_skipped = 1;
	return next(module, object);
}

static u64 hash_pointer(u64 pointer)
{
	return pointer >> 4 | pointer << 60;
}

/* A built-in function's hash comes from the address of its code, and id may be a key in a dict. */
u64 hooked_hash(u64 function)
{
	u64 (*next)(u64) = (void *)gate.setup.hooks[HOOK_HASH].original;
	const struct gate_hook *id = &gate.setup.hooks[HOOK_ID];
	const struct {
		u64 type;
		u64 method; /* a name, and then the code */
		u64 self;
	} *fields = (const void *)(function + gate.setup.object_type);

	if (fields->method + sizeof(u64) != id->slot)
		return next(function);
	return hash_pointer(fields->self) ^ hash_pointer(id->original);
}
