// SPDX-License-Identifier: BSD-2-Clause
/*
 * Closing a perf uprobe holds a host-wide mutex for a grace period, and opening one needs that
 * mutex too. So the processes that close them take turns, and stand back for whoever is attaching.
 */
#include "probe/disposal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "types.h"
#include "util/background.h"

#define LOCK_FILE "/run/objsnoop.lock"
#define MOST_THREADS 8
#define FEW_PROBES 32

enum lock_byte {
	ATTACHING,
	TURN,
};

struct batch {
	const int *fds;
	size_t count;
	size_t next;
};

static pthread_mutex_t closing_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_closed = PTHREAD_COND_INITIALIZER;
static int closing;

static int take_lock(enum lock_byte byte, short type)
{
	struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };
	int fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (fd >= 0)
		fcntl(fd, F_OFD_SETLKW, &lock);
	return fd;
}

int disposal__pause(void)
{
	return take_lock(ATTACHING, F_RDLCK);
}

static void *close_batch(void *arg)
{
	struct batch *batch = arg;
	size_t i;

	while ((i = __atomic_fetch_add(&batch->next, 1, __ATOMIC_RELAXED)) < batch->count) {
		int lock = take_lock(ATTACHING, F_WRLCK);

		if (lock >= 0)
			close(lock);
		close(batch->fds[i]);
	}
	return NULL;
}

/* The last one to close a descriptor does the waiting, so the pipe's end says when to begin. */
static _Noreturn void run_closer(int *fds, size_t count, int begin)
{
	struct batch batch = { fds, count, 0 };
	pthread_t threads[MOST_THREADS - 1];
	size_t started = 0;
	char nothing;

	fds[count] = begin;
	become_background("uprobe-closer", fds, count + 1);
	if (read(begin, &nothing, 1) < 0)
		_exit(1);
	take_lock(TURN, F_WRLCK);
	while (started < ARRAY_SIZE(threads) &&
	       !pthread_create(&threads[started], NULL, close_batch, &batch))
		started++;
	close_batch(&batch);
	while (started)
		pthread_join(threads[--started], NULL);
	_exit(0);
}

static void hand_to_process(int *fds, size_t count)
{
	int begin[2] = { -1, -1 };
	pid_t middle = pipe2(begin, O_CLOEXEC) ? -1 : fork();

	if (!middle) {
		fds = reallocarray(fds, count + 1, sizeof(*fds));
		if (fds && !fork())
			run_closer(fds, count, begin[0]);
		_exit(0);
	}
	if (middle > 0)
		TEMP_FAILURE_RETRY(waitpid(middle, NULL, 0));
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	close(begin[0]);
	close(begin[1]);
}

static void count_closing(int change)
{
	pthread_mutex_lock(&closing_lock);
	closing += change;
	if (!closing)
		pthread_cond_broadcast(&all_closed);
	pthread_mutex_unlock(&closing_lock);
}

static void *close_one(void *fd)
{
	close((int)(long)fd);
	count_closing(-1);
	return NULL;
}

/* Each probe takes the lock that every fork needs, so many closers at once would starve those. */
static void *close_in_turn(void *fd)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&turn);
	close_one(fd);
	pthread_mutex_unlock(&turn);
	return NULL;
}

/* A thread for each, so that they can all wait for the same grace period. */
static void hand_to_thread(long fd, void *(*closer)(void *fd))
{
	pthread_t thread;

	count_closing(+1);
	if (start_thread(&thread, closer, (void *)fd))
		close_one((void *)fd);
	else
		pthread_detach(thread);
}

void dispose_of(int *fds, size_t count, size_t probes)
{
	if (count > MOST_THREADS)
		hand_to_process(fds, count);
	else
		for (size_t i = 0; i < count; i++)
			hand_to_thread(fds[i], probes > FEW_PROBES ? close_in_turn : close_one);
	free(fds);
}

void disposal__wait(void)
{
	pthread_mutex_lock(&closing_lock);
	while (closing)
		pthread_cond_wait(&all_closed, &closing_lock);
	pthread_mutex_unlock(&closing_lock);
}
