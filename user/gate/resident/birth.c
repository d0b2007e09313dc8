// SPDX-License-Identifier: BSD-2-Clause
/* The slow path of a birth: its countdown ran out, or its address may be watched. */
#include "alive.h"
#include "event.h"
#include "resident.h"

#define VISIT_BIRTHS 4096 /* at least this often the gate looks at its orders */
#define FEW_TRIALS 16
#define FRACTION_BITS 24
#define LN_2 11629080ULL /* with FRACTION_BITS */

struct birth {
	struct gate_lane *lane;
	u64 object;
	u64 clock;
	u64 size;
	union gate_message message;
};

/* -ln(bits / 2^32) in fixed point. Each squaring gives one more bit of the logarithm. */
static u64 exponential(u32 bits)
{
	u32 zeros = __builtin_clz(bits | 1);
	u64 mantissa = (u64)(bits | 1) << zeros;
	u64 fraction = 0;

	for (u32 i = 0; i < FRACTION_BITS; i++) {
		u64 carry;

		mantissa = mantissa * mantissa >> 31;
		carry = mantissa >> 32;
		mantissa >>= carry;
		fraction = fraction << 1 | carry;
	}
	return (((u64)(zeros + 1) << FRACTION_BITS) - fraction) * LN_2 >> FRACTION_BITS;
}

/*
 * Geometric gaps give each birth a chance of exactly 1 in @interval whatever came before. So no
 * loop can alias with them, and the interval may change at any time without bias.
 */
static u64 draw_gap(struct gate_lane *lane, u32 interval)
{
	u64 gap = 1;

	if (interval > FEW_TRIALS)
		return 1 + (exponential(lane__random(lane)) * (2ULL * interval - 1) >>
			    (FRACTION_BITS + 1));
	while ((lane__random(lane) >> 32) * interval >> 32)
		gap++;
	return gap;
}

static bool holds(const struct gate_block *block, u64 object)
{
	return object - block->address <= MAX_HEADER && object - block->address < block->size;
}

/*
 * CPython announces the end of a resize as a birth. Up to 3.10 it also resizes dead frames to use
 * them again, and those are births. The word is one that the interpreter is about to write.
 */
static bool was_alive(u64 object)
{
	return gate.setup.threaded || *(const u32 *)object;
}

/*
 * An object that its finalizer kept has a count, both links and the mark; no newborn has. Only an
 * address that has proved to be an object's is read, and nothing on the page before it.
 */
static bool is_revival(u64 object)
{
	const u64 *words = (const u64 *)object;
	const u64 *slot = gate.setup.announces_revivals ? watch__find(object) : NULL;

	if (!slot || !(READ_ONCE(*slot) & (WATCH_IN_BLOCK | WATCH_ID)) ||
	    object % (1U << PAGE_BITS) < GRAIN)
		return false;
	return words[0] - 1 < LOWEST_ADDRESS && words[-1] & GC_FINALIZED && is_gc_link(words[-1]) &&
	       words[-2] && is_gc_link(words[-2]);
}

/* An object in a large block was already chosen or passed over, by its bytes. */
static void weigh(struct birth *birth)
{
	struct gate_lane *lane = birth->lane;
	bool chosen = lane->window && birth->clock >= lane->next_sample;
	const struct gate_block *block = NULL;

	if (holds(&lane->reported, birth->object) &&
	    watch__take(watch__find(lane->reported.address | WATCH_BUFFER))) {
		birth->message.flags |= GATE_ADOPTED;
		block = &lane->reported;
	} else if (chosen && holds(&lane->allocated, birth->object)) {
		block = &lane->allocated;
	} else if (lane->blind && birth->object - lane->drawn <= MAX_HEADER) {
		return; /* tracemalloc has displaced only the hooks that see small blocks */
	}

	if (block && block->resized && was_alive(birth->object))
		return;
	if (block) {
		birth->message.flags |= GATE_ALLOCATED;
		birth->message.header = birth->object - block->address;
		birth->size = block->size;
	} else if (chosen) {
		birth->message.flags |= lane->blind ? 0 : GATE_RECYCLED;
		birth->message.header = gate.setup.gc_header; /* only tuples get resized */
		gate.counters.blind += lane->blind;
	}
	if (block && !block->resized && (block->size > GATE_SMALL_BLOCK || !chosen))
		birth->message.weight = block->weight;
	else if (chosen)
		birth->message.weight = lane->weight;
}

static void follow(const struct birth *birth)
{
	struct gate_lane *lane = birth->lane;

	watch__add(gate_letter(birth->object, birth->clock) | WATCH_SAMPLED |
		   watch_header(birth->message.header) |
		   (birth->message.flags & GATE_ALLOCATED ? WATCH_IN_BLOCK : 0));
	lane->looks[lane->end_look++ % GATE_LOOKS] =
		(struct gate_look){ birth->object, birth->clock };
	spend_credit();
}

static const struct gate_look *next_look(const struct gate_lane *lane)
{
	return lane->first_look == lane->end_look ? NULL
						  : &lane->looks[lane->first_look % GATE_LOOKS];
}

/* The sampled object that has now had its time to be a temporary, unless it is known dead. */
static u64 take_due_look(struct gate_lane *lane, u64 clock)
{
	const struct gate_look *look = next_look(lane);
	const u64 *slot;

	if (!look || clock - look->born <= TEMPORARY_BIRTHS)
		return 0;
	lane->first_look++;
	slot = watch__find(look->object);
	if (!slot || !(*slot & WATCH_SAMPLED) || (*slot ^ gate_letter(0, look->born)) & WATCH_STAMP)
		return 0;
	return look->object;
}

static void report(struct birth *birth, enum gate_mode mode)
{
	struct gate_lane *lane = birth->lane;
	bool resize = lane->moved.object == birth->object && lane->moved.born == birth->clock &&
		      was_alive(birth->object);
	bool newborn = !resize && !is_revival(birth->object);
	u64 tenant = newborn ? watch__take(watch__find(birth->object)) : 0;
	u64 look = take_due_look(lane, birth->clock);

	if (mode == GATE_SAMPLING && newborn)
		weigh(birth);
	lane->allocated.size = 0;
	if (holds(&lane->reported, birth->object))
		lane->reported.size = 0;
	if (birth->message.weight)
		follow(birth);

	if (birth->message.weight || tenant & WATCH_SAMPLED) {
		lane__call(lane, birth->message, birth->object, look, birth->size);
		return;
	}
	/* Had the block gone back to the allocator, the hook on free would have ended the watch. */
	if (tenant)
		lane__defer(lane, birth->object, mode == GATE_IDS && !lane->blind);
	if (look)
		lane__call(lane, (union gate_message){ .call = GATE_LOOK }, 0, look, 0);
}

static void set_window(struct gate_lane *lane, bool open)
{
	u32 hooks = gate.setup.window_hooks;

	lane->window = open;
	if (open)
		lane->blind |= !hooks__put_in(hooks);
	else if (lane->hooked)
		hooks__take_out(hooks);
	lane->hooked = open;
}

/* Returns the clock of the next birth that the sampler needs to see. */
static u64 plan_sample(struct gate_lane *lane, u64 clock)
{
	u32 interval = current_interval();

	/* A draw about to come true is what brought us here, so replacing it would be a bias. */
	if (clock >= lane->next_sample ||
	    (interval != lane->weight && clock + 1 < lane->next_sample)) {
		u64 decided = clock + (clock < lane->next_sample);

		lane->next_sample = decided + draw_gap(lane, interval);
		lane->weight = interval;
	}
	set_window(lane, lane->next_sample == clock + 1);
	return lane->window ? lane->next_sample : lane->next_sample - 1;
}

static u64 earlier(u64 a, u64 b)
{
	return a < b ? a : b;
}

static void plan(struct gate_lane *lane, u64 clock, enum gate_mode mode)
{
	const struct gate_look *look = next_look(lane);
	u32 steady = gate.setup.steady_hooks;
	u64 due = clock + VISIT_BIRTHS;

	if (mode == GATE_OFF) {
		hooks__take_out(~0U);
		lane->window = false;
	} else {
		hooks__put_in(steady & 1U << HOOK_CODE_DEATH);
		lane->blind = !hooks__put_in(steady & ~(1U << HOOK_CODE_DEATH)) ||
			      !(steady & 1U << HOOK_OF(GATE_OBJECT, FUNCTION_REALLOC));
		watch__read_mail();
	}
	if (mode == GATE_SAMPLING)
		due = earlier(due, plan_sample(lane, clock));
	if (look)
		due = earlier(due, look->born + TEMPORARY_BIRTHS + 1);
	lane->due = due > clock ? due : clock + 1;
	lane->countdown = lane->due - 1 - clock;
}

static __attribute__((noinline)) void slow_birth(struct gate_lane *lane, u64 object)
{
	struct birth birth = { .lane = lane, .object = object, .clock = gate_lane__clock(lane) };
	enum gate_mode mode = current_mode();

	report(&birth, mode);
	if (lane->countdown < 0 || birth.message.weight)
		plan(lane, birth.clock, mode);
}

void on_threaded_birth(u64 object)
{
	struct gate_lane *lane = lane__of_thread();

	if (unlikely(lanes->backlog_count))
		lane__call(lanes, (union gate_message){ .call = GATE_BACKLOG }, 0, 0, 0);
	if (--lane->countdown < 0 || *filter_at(object))
		slow_birth(lane, object);
}

/* What a killed objsnoop watched would send the births at like addresses here for good. */
static void clear_leftover(u64 object)
{
	if (*filter_at(object) && READ_ONCE(gate.mode) && !current_mode())
		*filter_at(object) = 0;
}

/* The caller has counted the birth in the first lane, which is left below zero once threaded. */
void on_birth(u64 object)
{
	clear_leftover(object);
	if (unlikely(gate.setup.threaded))
		on_threaded_birth(object);
	else if (lanes->countdown < 0 || watch__find(object) || holds(&lanes->reported, object))
		slow_birth(lanes, object);
}
