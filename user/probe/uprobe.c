// SPDX-License-Identifier: BSD-2-Clause
#include "probe/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/procfs.h"

/* The link_create member of union bpf_attr, as of Linux 6.6. */
struct multi_attr {
	u32 program_fd;
	u32 target_fd;
	u32 attach_type;
	u32 link_flags;
	u64 path;
	u64 offsets;
	u64 reference_counters;
	u64 cookies;
	u32 count;
	u32 flags;
	u32 pid;
	u32 padding;
};

int uprobe_multi_open(int program_fd, pid_t pid, const char *path, const u64 *offsets,
		      const u64 *cookies, size_t count)
{
	struct multi_attr attr = {
		.program_fd = program_fd,
		.attach_type = UPROBE_MULTI_ATTACH_TYPE,
		.path = (u64)path,
		.offsets = (u64)offsets,
		.cookies = (u64)cookies,
		.count = count,
		.pid = pid,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return fd < 0 ? -errno : fd;
}

bool uprobe_multi_works(void)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI_ATTACH_TYPE);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_zero,
				    ARRAY_SIZE(return_zero), &options);
	const u64 offset = 0;
	bool works;

	if (program < 0)
		return false;
	/*
	 * Neither can attach, as "/" is no regular file. The check of the pid came with the fix
	 * that made the filter cover all threads of a process (46ba0e49b642).
	 */
	works = uprobe_multi_open(program, 0, "/", &offset, NULL, 1) == -EBADF &&
		uprobe_multi_open(program, -1, "/", &offset, NULL, 1) == -EINVAL;
	close(program);
	return works;
}

int uprobe_perf_open(int program_fd, pid_t pid, const char *path, u64 offset, u64 cookie)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.uprobe_path = (u64)path,
		.probe_offset = offset,
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	char type[16];
	int event, link;

	if (read_text_at(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", type,
			 sizeof(type)) <= 0)
		return -EOPNOTSUPP;
	attr.type = strtoul(type, NULL, 10);
	event = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -errno;
	link = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
	close(event);
	return link;
}
