// SPDX-License-Identifier: BSD-2-Clause
#include "util/capability.h"

#include <sys/syscall.h>
#include <unistd.h>

bool have_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool may_load_bpf(void)
{
	return have_capability(CAP_SYS_ADMIN) ||
	       (have_capability(CAP_BPF) && have_capability(CAP_PERFMON));
}
