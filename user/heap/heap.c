// SPDX-License-Identifier: BSD-2-Clause
#include "heap/heap.h"

#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/log.h"

#define TERMINAL_PERIOD_NS (NS_PER_SECOND / 4)
#define LOG_PERIOD_NS (3 * NS_PER_SECOND)

struct meter {
	bool terminal;
	bool shown;
	u64 last_ns;
};

int heap__read(struct heap *heap, struct reader *reader, const struct heap_progress *progress)
{
	*heap = (struct heap){ 0 };
	return graph__build(&heap->graph, reader, progress)
		       ?: routes__build(&heap->routes, &heap->graph, progress);
}

void heap__clear(struct heap *heap)
{
	routes__clear(&heap->routes);
	graph__clear(&heap->graph);
}

static int show_progress(void *ctx, enum heap_phase phase, u64 done, u64 total)
{
	static const char *const doing[] = {
		[PHASE_SCAN] = "finding objects",
		[PHASE_REFERENCES] = "reading references",
		[PHASE_PATHS] = "finding holders",
	};
	struct meter *meter = ctx;
	u64 now = now_ns(), percent = total ? done * 100 / total : 0;

	if (now - meter->last_ns < (meter->terminal ? TERMINAL_PERIOD_NS : LOG_PERIOD_NS))
		return 0;
	meter->last_ns = now;
	meter->shown = true;
	if (meter->terminal)
		fprintf(stderr, "\r%s (step %d of 3): %llu%%\033[K", doing[phase], phase + 1,
			percent);
	else
		log_note("%s (step %d of 3): %llu%%", doing[phase], phase + 1, percent);
	return 0;
}

int heap__read_aloud(struct heap *heap, struct reader *reader)
{
	struct meter meter = { .terminal = isatty(STDERR_FILENO), .last_ns = now_ns() };
	int err = heap__read(heap, reader, &(struct heap_progress){ show_progress, &meter });
	int pid = process__pid(reader->process);

	if (meter.terminal && meter.shown)
		fputs("\r\033[K", stderr);
	if (err == -ESRCH)
		return log_fail(err, "process %d ended while its heap was being read", pid);
	if (err == -E2BIG)
		return log_fail(err, "process %d has more than %u objects, which is the limit", pid,
				MAX_NODES);
	if (err)
		return log_fail(
			err, "out of memory: reading a heap takes about 60 bytes for each object");
	return 0;
}
