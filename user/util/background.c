// SPDX-License-Identifier: BSD-2-Clause
#include "util/background.h"

#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

int start_thread(pthread_t *thread, void *(*run)(void *ctx), void *ctx)
{
	sigset_t every_signal, ours;
	int err;

	sigfillset(&every_signal);
	pthread_sigmask(SIG_SETMASK, &every_signal, &ours);
	err = pthread_create(thread, NULL, run, ctx);
	pthread_sigmask(SIG_SETMASK, &ours, NULL);
	return -err;
}

static unsigned int lowest_from(unsigned int first, const int *fds, size_t count)
{
	unsigned int lowest = UINT_MAX;

	for (size_t i = 0; i < count; i++)
		if ((unsigned int)fds[i] >= first && (unsigned int)fds[i] < lowest)
			lowest = fds[i];
	return lowest;
}

void become_background(const char *name, const int *kept, size_t count)
{
	sigset_t every_signal;

	sigfillset(&every_signal);
	sigprocmask(SIG_SETMASK, &every_signal, NULL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, name);
	for (unsigned int first = 0, next = 0; next != UINT_MAX; first = next + 1) {
		next = lowest_from(first, kept, count);
		if (next > first)
			close_range(first, next - 1, 0);
	}
}
