/* SPDX-License-Identifier: BSD-2-Clause */
#include "probe/pulse.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "util/background.h"
#include "util/clock.h"

#define BEAT_NS (NS_PER_SECOND / 10)
/* On older kernels the call may itself be waiting for the thread that waits for us. */
#define LONGEST_SPELL_NS (4 * NS_PER_SECOND)

struct pulse {
	u64 *heartbeat;
	u64 until;
	sem_t stop;
	pthread_t thread;
};

static void *beat(void *ctx)
{
	struct pulse *pulse = ctx;
	struct timespec next;

	do {
		u64 due = now_ns() + BEAT_NS;

		if (due < __atomic_load_n(&pulse->until, __ATOMIC_RELAXED))
			__atomic_add_fetch(pulse->heartbeat, 1, __ATOMIC_RELAXED);
		next = (struct timespec){ (time_t)(due / NS_PER_SECOND),
					  (long)(due % NS_PER_SECOND) };
	} while (sem_clockwait(&pulse->stop, CLOCK_MONOTONIC, &next));
	return NULL;
}

struct pulse *pulse__new(u64 *heartbeat)
{
	struct pulse *pulse = calloc(1, sizeof(*pulse));
	int err;

	if (!pulse)
		return NULL;
	pulse->heartbeat = heartbeat;
	sem_init(&pulse->stop, 0, 0);
	err = start_thread(&pulse->thread, beat, pulse);
	if (!err)
		return pulse;
	free(pulse);
	errno = -err;
	return NULL;
}

void pulse__free(struct pulse *pulse)
{
	if (!pulse)
		return;
	sem_post(&pulse->stop);
	pthread_join(pulse->thread, NULL);
	free(pulse);
}

void pulse__set(struct pulse *pulse, bool on)
{
	__atomic_store_n(&pulse->until, on ? now_ns() + LONGEST_SPELL_NS : 0, __ATOMIC_RELAXED);
}
