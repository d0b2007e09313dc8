// SPDX-License-Identifier: BSD-2-Clause
/*
 * Usage: long_recording FROM TO SECONDS INTERVAL SAMPLES_PER_SECOND
 * Writes what a long run would: samples drawn from FROM's stacks, in workers that restart.
 */
#include <math.h>
#include <stdlib.h>

#include "recording/reader.h"
#include "recording/writer.h"

#define WORKERS 4
#define WORKER_SECONDS 600

static const struct cell *draw(const struct table *cells, const u64 *sums)
{
	u64 wanted = (u64)(drand48() * (double)sums[cells->count - 1]);
	u32 low = 0, high = cells->count - 1;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (sums[middle] > wanted)
			high = middle;
		else
			low = middle + 1;
	}
	return table__at(cells, low);
}

static void add_sample(struct profile *interval, const struct cell *like, u32 pid)
{
	struct cell_key key = { like->key.stack, like->key.type, pid };
	u64 weight = 1 + like->counts.born / like->counts.samples;
	u64 bytes = like->counts.bytes / like->counts.samples;
	bool dies = drand48() * (double)like->counts.born <= (double)like->counts.died;
	double median = counts__median_lifetime_ns(&like->counts) / LIFETIME_UNIT_NS;
	struct counts counts = { .born = weight,
				 .bytes = bytes,
				 .samples = 1,
				 .born_variance = (double)(weight * weight),
				 .bytes_variance = (double)bytes * (double)bytes };

	if (dies) {
		counts.died = counts.temporary = weight;
		counts.freed_bytes = bytes;
		counts.lifetimes[((int)log2(1 + median) + lrand48() % 4) % LIFETIME_BUCKETS] =
			weight;
	}
	counts__add(&((struct cell *)table__get(&interval->cells, &key))->counts, &counts);
}

static void fill(struct profile *interval, const struct table *cells, const u64 *sums, int second,
		 int samples)
{
	int end = second + (int)interval->seconds;

	for (u32 worker = 0; worker < WORKERS; worker++) {
		u32 pid = 1 + worker + WORKERS * (second / WORKER_SECONDS);
		struct process_info *process = table__get(&interval->processes, &pid);

		process->running = end % WORKER_SECONDS;
		process->cpu_ns = (u64)interval->seconds * NS_PER_SECOND;
		for (int i = 0; i < samples / WORKERS; i++)
			add_sample(interval, draw(cells, sums), pid);
	}
}

int main(int argc, char **argv)
{
	struct recording from;
	struct writer *writer;
	u64 *sums, sum = 0;
	int err = 0, step;

	if (argc != 6 || recording__read(&from, argv[1], &(struct recording_query){ 0 }) ||
	    writer__new(argv[2], MODE_SAMPLED, RECORDING_MAX_BYTES, &writer))
		return 1;
	sums = calloc(from.span.cells.count, sizeof(*sums));
	for (u32 i = 0; i < from.span.cells.count; i++)
		sums[i] = sum += ((struct cell *)table__at(&from.span.cells, i))->counts.samples;
	step = atoi(argv[4]);
	for (int second = 0; second < atoi(argv[3]) && !err; second += step) {
		struct profile interval;

		profile__init(&interval, MODE_SAMPLED);
		interval.seconds = step;
		fill(&interval, &from.span.cells, sums, second, step * atoi(argv[5]));
		err = writer__append(writer, from.catalog, &interval);
		profile__clear(&interval);
	}
	return err || writer__finish(writer);
}
