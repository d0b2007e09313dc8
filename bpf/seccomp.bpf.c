/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Copies out the seccomp filters of a process's threads. ptrace could too, but only by stopping
 * them. */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "filter_copy.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* By the address of the kernel's own, so that threads which share a filter add it once. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_FILTERS);
	__type(key, u64);
	__uint(value_size, sizeof(struct filter_copy));
} filters SEC(".maps");

struct filter_copy scratch;
bool incomplete;

static long copy_filter(u32 index, struct seccomp_filter **next)
{
	struct seccomp_filter *filter = *next;
	struct sock_fprog_kern *source;
	u64 key = (u64)filter, length;

	(void)index;
	if (!filter || bpf_map_lookup_elem(&filters, &key))
		return 1;
	source = BPF_CORE_READ(filter, prog, orig_prog);
	length = BPF_CORE_READ(source, len);
	scratch.length = length;
	if (!length || length > BPF_MAXINSNS ||
	    bpf_probe_read_kernel(scratch.code, length * sizeof(*scratch.code),
				  BPF_CORE_READ(source, filter)) ||
	    bpf_map_update_elem(&filters, &key, &scratch, BPF_ANY)) {
		incomplete = true;
		return 1;
	}
	*next = BPF_CORE_READ(filter, prev);
	return 0;
}

SEC("iter/task")
int copy_filters(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct seccomp_filter *filter;

	if (!task)
		return 0;
	filter = BPF_CORE_READ(task, seccomp.filter);
	bpf_loop(MAX_FILTERS + 1, copy_filter, &filter, 0);
	return 0;
}
