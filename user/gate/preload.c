// SPDX-License-Identifier: BSD-2-Clause
#include "gate/preload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES 4096

static bool add(u8 *image, const struct gate_setup *setup, u64 entry)
{
	u64 *window = (u64 *)(image + GATE_SET) + watch_slot(entry, setup->set_mask);
	u8 *filter = image + GATE_FILTER + watch_filter_index(entry & WATCH_ADDRESS);

	for (u32 i = 0; i < GATE_SET_WINDOW; i++) {
		if (!window[i]) {
			window[i] = entry;
			++*filter;
			return true;
		}
	}
	return false;
}

int preload_watched_set(struct process *process, u64 base, const struct gate_setup *setup,
			const u64 *entries, size_t count)
{
	static const u8 zeros[PAGE_BYTES];
	u64 added = 0;
	u8 *image;
	int err;

	if (!count)
		return 0;
	image = calloc(1, GATE_SIZE);
	if (!image)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		added += add(image, setup, entries[i]);
	err = process__write(process,
			     base + GATE_STATE + offsetof(struct gate_state, counters.watched),
			     &added, sizeof(added));
	for (u64 at = GATE_FILTER; !err && at < GATE_SIZE; at += PAGE_BYTES)
		if (memcmp(image + at, zeros, PAGE_BYTES) != 0)
			err = process__write(process, base + at, image + at, PAGE_BYTES);
	free(image);
	return err;
}
