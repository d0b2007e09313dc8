// SPDX-License-Identifier: BSD-2-Clause
/* Bulk reads. The kernel charges by the page, so addresses on one page are fetched as one span. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "target/process.h"
#include "util/table.h"

#define PAGE_SHIFT 12
#define PAGE_BYTES (1UL << PAGE_SHIFT)

struct span {
	u64 page;
	u64 start;
	u64 end;
	u64 valid; /* bytes that could be read */
	char *copy;
};

/* Adds addresses until one system call could take no more spans. Returns how many. */
static ssize_t plan_spans(struct table *spans, const u64 *addresses, size_t count, size_t size)
{
	struct span *span = NULL;
	size_t i;

	for (i = 0; i < count; i++) {
		u64 address = addresses[i], page = address >> PAGE_SHIFT;

		if (address >= USER_SPACE_END)
			continue;
		if (!span || span->page != page) {
			if (spans->count == IOV_MAX)
				break;
			span = table__get(spans, &page);
			if (!span)
				return -ENOMEM;
		}
		if (!span->end || address < span->start)
			span->start = address;
		if (address + size > span->end)
			span->end = address + size;
	}
	return (ssize_t)i;
}

/* One span by itself, page by page, for when process_vm_readv is forbidden. */
static void read_span(const struct process *process, struct span *span)
{
	while (span->start + span->valid < span->end) {
		u64 from = span->start + span->valid, to = (from | (PAGE_BYTES - 1)) + 1;
		u64 size = (to < span->end ? to : span->end) - from;

		if (process__read(process, from, span->copy + span->valid, size))
			return;
		span->valid += size;
	}
}

static void read_spans(const struct process *process, struct table *table, char *buffer)
{
	struct span *spans = table->items;
	struct iovec remote[IOV_MAX];
	char *end = buffer;

	for (u32 i = 0; i < table->count; i++) {
		remote[i] = (struct iovec){ (void *)spans[i].start, spans[i].end - spans[i].start };
		spans[i].copy = end;
		end += remote[i].iov_len;
	}
	/* A call stops at the first bad page, so the next one starts with the span after it. */
	for (u32 i = 0; i < table->count; i++) {
		struct iovec local = { spans[i].copy, end - spans[i].copy };
		ssize_t got = process_vm_readv(process__pid(process), &local, 1, &remote[i],
					       table->count - i, 0);

		if (got < 0) {
			if (errno != EFAULT)
				read_span(process, &spans[i]);
			continue;
		}
		for (; i < table->count && (size_t)got >= remote[i].iov_len; i++) {
			spans[i].valid = remote[i].iov_len;
			got -= (ssize_t)remote[i].iov_len;
		}
		if (i < table->count)
			spans[i].valid = got;
	}
}

static void copy_out(const struct table *spans, const u64 *addresses, size_t count, size_t size,
		     char *out)
{
	const struct span *span = NULL;

	for (size_t i = 0; i < count; i++, out += size) {
		u64 page = addresses[i] >> PAGE_SHIFT;

		if (!span || span->page != page)
			span = table__find(spans, &page);
		if (span && addresses[i] - span->start + size <= span->valid)
			memcpy(out, span->copy + (addresses[i] - span->start), size);
		else
			memset(out, 0, size);
	}
}

int process__peek(const struct process *process, u64 address, void *out, size_t size)
{
	struct iovec local = { out, size }, remote = { (void *)address, size };
	ssize_t got = process_vm_readv(process__pid(process), &local, 1, &remote, 1, 0);

	if (got < 0 && errno != EFAULT)
		return process__read(process, address, out, size);
	if (!process__alive(process))
		return -ESRCH;
	return got == (ssize_t)size ? 0 : -EFAULT;
}

int process__gather(const struct process *process, const u64 *addresses, size_t count, size_t size,
		    void *out)
{
	char *buffer = malloc(((count < IOV_MAX ? count : IOV_MAX) + 1) * (PAGE_BYTES + size));
	struct table spans = TABLE_OF(struct span, page);
	int err = buffer ? 0 : -ENOMEM;

	for (size_t done = 0; !err && done < count;) {
		ssize_t batch = plan_spans(&spans, addresses + done, count - done, size);

		if (batch < 0) {
			err = (int)batch;
		} else {
			read_spans(process, &spans, buffer);
			copy_out(&spans, addresses + done, batch, size, (char *)out + done * size);
			done += batch;
		}
		table__clear(&spans);
	}
	free(buffer);
	/* process_vm_readv goes by pid, so only now is it known whose memory that was. */
	if (!err && !process__alive(process))
		err = -ESRCH;
	if (err)
		memset(out, 0, count * size);
	return err;
}
