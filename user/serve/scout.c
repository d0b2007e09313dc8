// SPDX-License-Identifier: BSD-2-Clause
#include "serve/scout.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "python/interpreter.h"
#include "serve/identity.h"
#include "target/procfs.h"
#include "util/clock.h"
#include "util/log.h"

#define LOOK_NS (NS_PER_SECOND / 2)
#define RECHECK_ROUNDS 64

/* What changes when a pid is used again, or its process runs another program. */
struct image {
	u64 start_time;
	u64 program;
};

struct known {
	u32 pid;
	struct image image;
	u32 seen;	 /* the last round in which it ran */
	u32 looks;	 /* rounds for which it has been selected and not Python */
	bool settled;	 /* traced or refused */
	bool unreported; /* its end has yet to be labelled */
	u32 service;
	u32 container;
};

void scout__init(struct scout *scout, struct session *session, const struct selector *selector)
{
	*scout = (struct scout){ session, selector, .known = TABLE_OF(struct known, pid) };
}

void scout__clear(struct scout *scout)
{
	table__clear(&scout->known);
}

static struct image image_of(pid_t pid)
{
	struct task_stat task = { 0 };
	struct stat program = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (!stat(path, &program))
		procfs__stat(pid, &task);
	return (struct image){ task.start_time, program.st_ino };
}

static struct known *know(struct scout *scout, pid_t pid, struct image image)
{
	struct known *known = table__get(&scout->known, &pid);

	if (!known)
		return NULL;
	if (known->image.start_time != image.start_time || known->image.program != image.program) {
		known->image = image;
		known->looks = 0;
		known->settled = false;
	}
	known->seen = scout->round;
	return known;
}

void scout__note(struct scout *scout, pid_t pid, int err)
{
	struct catalog *catalog = session__catalog(scout->session);
	struct known *known = know(scout, pid, image_of(pid));
	struct identity identity;

	scout->refused += err && !(known && known->settled);
	if (!known)
		return;
	known->settled = true;
	if (err)
		return;
	identity = identity_of(pid);
	known->unreported = true;
	known->service = catalog__add_name(catalog, identity.service);
	known->container = catalog__add_name(catalog, identity.container);
	log_debug("process %d is of service %s", pid, identity.service);
}

void scout__label(struct scout *scout, struct process_info *process)
{
	struct known *known = table__find(&scout->known, &process->pid);

	process->service = known ? known->service : 0;
	process->container = known ? known->container : 0;
	/* One that is shutting down has stopped running, and still has figures to come. */
	if (known)
		known->unreported = session__interpreter(scout->session, (pid_t)process->pid);
}

static bool is_python(struct scout *scout, pid_t pid)
{
	struct interpreter *interpreter = NULL;
	struct process *process;
	int err;

	if (process__try_open(pid, &process))
		return false;
	err = interpreter__find(process, &interpreter);
	interpreter__free(interpreter);
	process__close(process);
	if (err && err != -ENOENT && err != -ESRCH)
		scout__note(scout, pid, err);
	return !err;
}

/* A program may load libpython at any time: look again soon, and then seldom. */
static bool is_due(struct known *known)
{
	u32 looks = known->looks++;

	return looks < RECHECK_ROUNDS ? !(looks & (looks - 1)) : looks % RECHECK_ROUNDS == 0;
}

static void consider(struct scout *scout, pid_t pid)
{
	struct known *known;
	struct image image;

	if (pid == getpid() || session__interpreter(scout->session, pid) ||
	    !selector__takes(scout->selector, pid))
		return;
	image = image_of(pid);
	known = image.program ? know(scout, pid, image) : NULL;
	if (!known || known->settled || !is_due(known) || !is_python(scout, pid))
		return;
	session__attach(scout->session, pid);
	known = table__find(&scout->known, &pid);
	known->settled = true;
}

static void forget_ended(struct scout *scout)
{
	for (u32 i = scout->known.count; i--;) {
		struct known *known = table__at(&scout->known, i);

		if (known->seen != scout->round && !known->unreported)
			table__remove(&scout->known, known);
	}
}

void scout__look(struct scout *scout)
{
	u64 deadline = now_ns() + LOOK_NS;
	DIR *proc = opendir("/proc");
	const struct dirent *entry;

	if (!proc)
		return;
	scout->round++;
	while ((entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct known *known = table__find(&scout->known, &pid);

		if (known)
			known->seen = scout->round;
		if (pid > 0 && now_ns() < deadline)
			consider(scout, pid);
	}
	closedir(proc);
	forget_ended(scout);
}
