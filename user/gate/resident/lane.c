// SPDX-License-Identifier: BSD-2-Clause
/* What births, allocations and id() share: lanes, chance, credit, hooks and the way to BPF. */
#include "resident.h"

#define LANE_PROBES 16
#define CREDIT_PER_STEP 48 /* samples between two halvings of the rate, once the credit is gone */

/* The first lane is no thread's: trampolines count in it whatever happens. */
struct gate_lane *lane__of_thread(void)
{
	u64 thread = this_thread();
	u32 home = thread * HASH_MULTIPLIER >> 56;

	for (u32 i = 0; i < LANE_PROBES; i++) {
		u32 index = 1 + (home + i) % (GATE_LANE_COUNT - 1);
		struct gate_lane *lane = &lanes[index];
		u64 owner = READ_ONCE(lane->thread);

		if (likely(owner == thread))
			return lane;
		if (!owner && __atomic_compare_exchange_n(&lane->thread, &owner, thread, false,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
			lane->due += index * GATE_LANE_CLOCK_STEP;
			return lane;
		}
	}
	/* Most likely the lane of a thread that has ended. */
	return &lanes[1 + home % (GATE_LANE_COUNT - 1)];
}

/* A Weyl sequence through a multiply-and-fold mixer. */
u64 lane__random(struct gate_lane *lane)
{
	u64 value = (lane->random += HASH_MULTIPLIER) + gate.seed + (u64)lane;
	__uint128_t product = (__uint128_t)value * (value ^ 0xd6e8feb86659fd93ULL);

	return product ^ product >> 64;
}

void lane__call(struct gate_lane *lane, union gate_message message, u64 object, u64 other, u64 size)
{
	void (*trap)(u64, u64, u64, u64, u64, u64) = (void *)gate.setup.trap;

	if (!current_mode())
		return;
	/* The raw allocator may be called without the GIL, which guards the backlog. */
	if (message.call != GATE_BUFFER && message.call != GATE_RELEASE)
		message.backlog = lane->backlog_count;
	gate.counters.traps++;
	__builtin_call_with_static_chain(trap(object, other, size, gate_lane__clock(lane),
					      message.word,
					      (u64)lane->backlog | GATE_MAGIC << GATE_MAGIC_SHIFT),
					 (void *)code_era());
	if (message.backlog)
		lane->backlog_count = 0;
}

void lane__defer(struct gate_lane *lane, u64 object, bool recycled)
{
	u32 count = lane->backlog_count % GATE_BACKLOG_SIZE;

	lane->backlog[count] = object | (recycled ? GATE_BACKLOG_RECYCLED : 0);
	lane->backlog_count = ++count;
	/* Another thread's id() could not see this lane's backlog. */
	if (count == GATE_BACKLOG_SIZE || gate.setup.threaded)
		lane__call(lane, (union gate_message){ .call = GATE_BACKLOG }, 0, 0, 0);
}

void lane__move_look(struct gate_lane *lane, u64 from, u64 to)
{
	u32 end = lane->end_look;
	u32 waiting = (end - lane->first_look) % GATE_LOOKS;

	for (u32 back = 1; back <= waiting; back++) {
		struct gate_look *look = &lane->looks[(end - back) % GATE_LOOKS];

		if (look->object == from) {
			look->object = to;
			return;
		}
	}
}

u32 current_interval(void)
{
	u32 interval = READ_ONCE(gate.pace.interval);

	return interval && interval < GATE_MAX_INTERVAL ? interval : GATE_MAX_INTERVAL;
}

void spend_credit(void)
{
	gate.counters.samples++;
	if (--gate.pace.credit > 0)
		return;
	gate.pace.credit = gate.pace.step > CREDIT_PER_STEP ? gate.pace.step : CREDIT_PER_STEP;
	gate.pace.interval = 2 * current_interval();
}

/* True if the slot holds @to afterwards. Whatever another tool has put there stays. */
static bool swap(u64 address, u64 from, u64 to)
{
	u64 *slot = (u64 *)address;
	u64 seen = READ_ONCE(*slot);

	if (seen != from)
		return seen == to;
	return __atomic_compare_exchange_n(slot, &seen, to, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED);
}

static bool swap_hooks(u32 hooks, bool in)
{
	bool all = true;

	for (hooks &= (1U << HOOK_COUNT) - 1; hooks;) {
		u32 index = in ? 31 - __builtin_clz(hooks) : __builtin_ctz(hooks);
		const struct gate_hook *hook = &gate.setup.hooks[index];

		hooks ^= 1U << index;
		if (!hook->slot)
			continue;
		if (in && index == HOOK_HASH &&
		    !(*(const u32 *)gate.setup.hash_heir_flags & TYPE_READY))
			continue;
		all &= in ? swap(hook->slot, hook->original, hook->replacement)
			  : swap(hook->slot, hook->replacement, hook->original);
	}
	return all;
}

bool hooks__put_in(u32 hooks)
{
	bool all = swap_hooks(hooks, true);

	/* objsnoop may have come and cleaned up while this thread was off the CPU. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!READ_ONCE(gate.mode))
		swap_hooks(~0U, false);
	return all;
}

void hooks__take_out(u32 hooks)
{
	swap_hooks(hooks, false);
}
