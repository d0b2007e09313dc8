// SPDX-License-Identifier: BSD-2-Clause
#include "target/privileges.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/log.h"

bool have_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int explain_bpf_failure(int err)
{
	if (!have_capability(CAP_SYS_ADMIN) &&
	    !(have_capability(CAP_BPF) && have_capability(CAP_PERFMON)))
		return log_fail(err,
				"no permission to load BPF programs; %s (see `objsnoop doctor`)",
				geteuid() ? "run with sudo, or with CAP_BPF and CAP_PERFMON"
					  : "add CAP_BPF and CAP_PERFMON");
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return log_fail(err, "/sys/kernel/btf/vmlinux is missing; mount /sys, or use a "
				     "kernel built with CONFIG_DEBUG_INFO_BTF");
	if (err == -EPERM)
		return log_fail(err,
				"no permission to load BPF programs, because of seccomp, a user "
				"namespace or lockdown; run `objsnoop doctor` for the fix");
	return log_fail(err,
			"the kernel refused the BPF programs: %s; Linux 6.1 or later is needed "
			"(see `objsnoop doctor`)",
			strerror(-err));
}
