// SPDX-License-Identifier: BSD-2-Clause
/* Preloaded into objsnoop, which writes to a target with pwrite(): kills it before the nth. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
	static long writes;

	if (++writes == atol(getenv("DIE_AT_WRITE") ?: "0"))
		raise(SIGKILL);
	return syscall(SYS_pwrite64, fd, data, size, offset);
}
