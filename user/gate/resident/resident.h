/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The code in this directory runs inside the target. It makes no system call, takes no lock, uses
 * no library and no vector register. Any byte of its state may change under it, from another
 * thread or from objsnoop: that may spoil a sample, but must never make it fault or loop.
 */
#pragma once

#include "state.h"

#pragma GCC visibility push(hidden)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)

#define GRAIN (1U << GATE_GRAIN_BITS)
#define MAX_HEADER (2 * GRAIN)
#define BREAKPOINT 0xcc
#define PAGE_BITS 12

/* The linker script places these. */
extern struct gate_state gate;
extern struct gate_lane lanes[GATE_LANE_COUNT];
extern u8 filter[];
extern u64 watched[];

static inline u64 this_thread(void)
{
	u64 pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* The kernel takes objsnoop's probe out when objsnoop dies, however it dies. */
static inline enum gate_mode current_mode(void)
{
	u32 mode = READ_ONCE(gate.mode);

	return mode && *(volatile u8 *)gate.setup.trap == BREAKPOINT ? mode : GATE_OFF;
}

/* lane.c */
struct gate_lane *lane__of_thread(void);
u64 lane__random(struct gate_lane *lane);
void lane__call(struct gate_lane *lane, union gate_message message, u64 object, u64 other,
		u64 size);
void lane__defer(struct gate_lane *lane, u64 object, bool recycled);
void lane__move_look(struct gate_lane *lane, u64 from, u64 to);
void spend_credit(void);
u32 current_interval(void);
bool hooks__put_in(u32 hooks);
void hooks__take_out(u32 hooks);

static inline struct gate_lane *current_lane(void)
{
	return unlikely(gate.setup.threaded) ? lane__of_thread() : lanes;
}

/* code.c: changes whenever a code object dies. 0 while that could go unnoticed. */
u64 code_era(void);

/* id.c: whether to spend a trap and a stack on where the object of this entry dies. */
bool afford_death_place(u64 entry);

/* watch.c: the filter counts the entries whose addresses share its index. */
static inline u8 *filter_at(u64 address)
{
	return &filter[watch_filter_index(address)];
}

/* Whether a buffer or an object in this block may be watched. */
static inline bool block_may_be_watched(u64 block)
{
	u32 counts;

	if (unlikely(watch_filter_index(block) >= (1U << GATE_FILTER_BITS) - MAX_HEADER / GRAIN))
		return true;
	__builtin_memcpy(&counts, filter_at(block), sizeof(counts));
	return counts & 0xffffff;
}

static inline u32 header_of(u64 entry)
{
	return (entry >> WATCH_HEADER_SHIFT & 3) * GRAIN;
}

u64 *watch__find(u64 key);
u64 *watch__find_in_block(u64 block);
bool watch__add(u64 entry);
/* Removes the entry in @slot, which may be NULL, and returns it; 0 if there is none. */
u64 watch__take(u64 *slot);
void watch__read_mail(void);
