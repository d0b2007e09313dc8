/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints the nanoseconds that a uprobe with an empty program adds to a jump of this process. */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALLS 300000
#define UPROBE_MULTI 48 /* newer than the headers of Linux 6.1 */

extern const char __executable_start[];
void jump(void);
__asm__(".text\njump: jmp 1f\n1: ret");

static int load_empty(int attach_type)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "Dual BSD/GPL", code, 2, &options);
}

/* The cheaper way, which objsnoop also prefers. */
static int attach_multi(const char *path, __u64 offset)
{
	struct {
		__u32 program, target, attach_type, flags;
		__u64 path, offsets, counters, cookies;
		__u32 count, multi_flags, pid, padding;
	} link = { .program = load_empty(UPROBE_MULTI),
		   .attach_type = UPROBE_MULTI,
		   .path = (__u64)path,
		   .offsets = (__u64)&offset,
		   .count = 1,
		   .pid = getpid() };

	return syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
}

static int attach_perf_event(const char *path, __u64 offset)
{
	struct perf_event_attr event = { .size = sizeof(event),
					 .uprobe_path = (__u64)path,
					 .probe_offset = offset };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	if (!type || fscanf(type, "%u", &event.type) != 1)
		return -1;
	return ioctl(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0), PERF_EVENT_IOC_SET_BPF,
		     load_empty(0));
}

static double ns_per_call(void)
{
	clock_t start = clock();

	for (int i = 0; i < CALLS; i++)
		jump();
	return (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / CALLS;
}

int main(void)
{
	__u64 offset = (const char *)jump - __executable_start;
	double bare = ns_per_call();

	if (attach_multi("/proc/self/exe", offset) < 0 &&
	    attach_perf_event("/proc/self/exe", offset) < 0) {
		perror("cannot attach a uprobe");
		return 1;
	}
	printf("%.1f\n", ns_per_call() - bare);
	return 0;
}
