/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/bpf_load.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/capability.h"
#include "util/log.h"

__attribute__((format(printf, 2, 0))) static int relay(enum libbpf_print_level level,
						       const char *format, va_list args)
{
	char *text, *rest, *line;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, args) < 0)
		return 0;
	for (rest = text; (line = strsep(&rest, "\n"));)
		if (*line)
			log_debug("%s", line);
	free(text);
	return 0;
}

void bpf_load__begin(void)
{
	libbpf_set_print(relay);
}

int bpf_load__explain(int err)
{
	if (!err)
		return 0;
	if (!may_load_bpf())
		return log_fail(err, "not allowed to load BPF programs; %s (see objsnoop doctor)",
				geteuid() ? "run objsnoop with sudo"
					  : "add CAP_BPF and CAP_PERFMON");
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return log_fail(err, "/sys/kernel/btf/vmlinux is missing; mount /sys, or use a "
				     "kernel built with CONFIG_DEBUG_INFO_BTF");
	if (err == -EPERM)
		return log_fail(err,
				"not allowed to load BPF programs, by seccomp, a security module "
				"or a user namespace; objsnoop doctor gives the fix");
	return log_fail(
		err,
		"the kernel refused our BPF program (%s); Linux 6.1 or later with BTF is needed, and objsnoop doctor says what is missing",
		strerror(-err));
}
