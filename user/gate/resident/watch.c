// SPDX-License-Identifier: BSD-2-Clause
/* The watched addresses: an exact set without locks, behind a filter of one byte per grain. */
#include "resident.h"

#define MAIL_PER_VISIT 64

static u64 *window_of(u64 key)
{
	return &watched[watch_slot(key, gate.setup.set_mask)];
}

/* A buffer may turn out to hold an object, whose birth must then get past the filter. */
static void count(u64 entry, int change)
{
	u32 last = entry & WATCH_BUFFER ? MAX_HEADER : 0;

	for (u32 offset = 0; offset <= last; offset += GRAIN)
		__atomic_fetch_add(filter_at((entry & WATCH_ADDRESS) + offset), change,
				   __ATOMIC_RELAXED);
	__atomic_fetch_add(&gate.counters.watched, change, __ATOMIC_RELAXED);
}

u64 *watch__find(u64 key)
{
	u64 *window = window_of(key);

	if (!*filter_at(key & WATCH_ADDRESS))
		return NULL;
	for (u32 i = 0; i < GATE_SET_WINDOW; i++)
		if ((READ_ONCE(window[i]) & WATCH_KEY) == key)
			return &window[i];
	return NULL;
}

u64 *watch__find_in_block(u64 block)
{
	for (u32 header = 0; header <= MAX_HEADER; header += GRAIN) {
		u64 *slot = watch__find(block + header);

		if (slot && header_of(READ_ONCE(*slot)) == header)
			return slot;
	}
	return NULL;
}

bool watch__add(u64 entry)
{
	u64 *window = window_of(entry);

	for (u32 i = 0; i < GATE_SET_WINDOW; i++) {
		u64 empty = 0;

		if (!READ_ONCE(window[i]) &&
		    __atomic_compare_exchange_n(&window[i], &empty, entry, false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED)) {
			count(entry, 1);
			return true;
		}
	}
	gate.counters.overflows++;
	return false;
}

u64 watch__take(u64 *slot)
{
	u64 entry = slot ? __atomic_exchange_n(slot, 0, __ATOMIC_RELAXED) : 0;

	if (entry)
		count(entry, -1);
	return entry;
}

static void forget(u64 letter)
{
	u64 *slot = watch__find(letter & WATCH_KEY);
	u64 entry = slot ? READ_ONCE(*slot) : 0;

	if (!entry || (entry ^ letter) & WATCH_STAMP)
		return;
	if (entry & WATCH_ID)
		__atomic_fetch_and(slot, ~WATCH_SAMPLED, __ATOMIC_RELAXED);
	else
		watch__take(slot);
}

void watch__read_mail(void)
{
	for (u32 i = 0; i < MAIL_PER_VISIT; i++) {
		u64 taken = READ_ONCE(gate.counters.mail_taken);

		if (taken >= READ_ONCE(gate.mail_sent))
			return;
		forget(gate.mailbox[taken % GATE_MAILBOX]);
		gate.counters.mail_taken = taken + 1;
	}
}
