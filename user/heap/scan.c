// SPDX-License-Identifier: BSD-2-Clause
/* Reads every page that the process has touched, and no other. */
#include "heap/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define WINDOW_PAGES 64UL /* windows are aligned, so no pool of pymalloc spans two */
#define WINDOW (WINDOW_PAGES * MEMORY_PAGE)
#define PAGE_IN_USE (3ULL << 62) /* in pagemap: present, or swapped out */

struct sweep {
	const struct scan *scan;
	int pagemap;
	u8 *copy;
	u64 done;
	u64 total;
};

bool mapping_is_heap(const struct mapping *mapping)
{
	const char *path = mapping->path;

	return mapping->readable && mapping->writable && !mapping->shared &&
	       (!path[0] || strcmp(path, "[heap]") == 0 || strncmp(path, "[anon:", 6) == 0 ||
		strncmp(path, "/anon_hugepage", 14) == 0);
}

/* Reading an untouched page would make the kernel build page tables for it, in the target. */
static bool find_used_pages(const struct sweep *sweep, u64 start, u64 pages, bool *used)
{
	u64 entries[WINDOW_PAGES];
	ssize_t size = (ssize_t)(pages * WORD);
	bool known =
		pread(sweep->pagemap, entries, size, (off_t)(start / MEMORY_PAGE * WORD)) == size;
	bool any = false;

	for (u64 i = 0; i < pages; i++) {
		used[i] = !known || entries[i] & PAGE_IN_USE;
		any |= used[i];
	}
	return any;
}

static void copy_or_clear(const struct sweep *sweep, bool wanted, u64 address, u8 *out, u64 size)
{
	if (!wanted || process__peek(sweep->scan->reader->process, address, out, size))
		memset(out, 0, size);
}

static int sweep_window(struct sweep *sweep, u64 start, u64 end, bool more)
{
	u64 pages = (end - start) / MEMORY_PAGE;
	bool used[WINDOW_PAGES];

	if (!pages || !find_used_pages(sweep, start, pages, used))
		return 0;
	for (u64 first = 0, next; first < pages; first = next) {
		for (next = first + 1; next < pages && used[next] == used[first];)
			next++;
		copy_or_clear(sweep, used[first], start + first * MEMORY_PAGE,
			      sweep->copy + first * MEMORY_PAGE, (next - first) * MEMORY_PAGE);
	}
	copy_or_clear(sweep, more && used[pages - 1], end, sweep->copy + (end - start),
		      sizeof(struct object_header));
	return scan__window(sweep->scan, start, (const u64 *)sweep->copy, end - start);
}

static int sweep_mapping(struct sweep *sweep, const struct mapping *mapping)
{
	int err = 0;

	for (u64 start = mapping->start, end; !err && start < mapping->end; start = end) {
		end = round_up(start + 1, WINDOW);
		if (end > mapping->end)
			end = mapping->end;
		sweep->done += end - start;
		err = sweep_window(sweep, start, end, end < mapping->end)
			      ?: progress__report(sweep->scan->progress, PHASE_SCAN, sweep->done,
						  sweep->total);
	}
	return err;
}

int scan__process(const struct scan *scan)
{
	const struct reader *reader = scan->reader;
	const struct mapping *end = reader->mappings + reader->mapping_count;
	struct sweep sweep = {
		.scan = scan,
		.pagemap = openat(process__dir(reader->process), "pagemap", O_RDONLY | O_CLOEXEC),
		.copy = malloc(WINDOW + sizeof(struct object_header)),
	};
	int err = sweep.copy ? 0 : -ENOMEM;

	for (const struct mapping *mapping = reader->mappings; mapping < end; mapping++)
		if (mapping_is_heap(mapping))
			sweep.total += mapping->end - mapping->start;
	for (const struct mapping *mapping = reader->mappings; !err && mapping < end; mapping++)
		if (mapping_is_heap(mapping))
			err = sweep_mapping(&sweep, mapping);
	if (sweep.pagemap >= 0)
		close(sweep.pagemap);
	free(sweep.copy);
	return err;
}
