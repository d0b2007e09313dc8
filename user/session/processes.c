/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides which processes a session traces, as they come and go. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session/internal.h"
#include "util/log.h"

static bool is_refusal(int err)
{
	return err && err != -ENOENT && err != -ESRCH;
}

static int start_tracing(struct session *session, struct process *process, enum arrival arrival,
			 const struct tracee *parent)
{
	pid_t pid = process__pid(process);
	int err = tracee__start(session, process, arrival, parent);

	if (session->hooks.process && (!err || is_refusal(err)))
		session->hooks.process(session->hooks.ctx, pid, err);
	return err;
}

static int open_child(pid_t pid, struct process **process)
{
	int err = process__try_open(pid, process);

	if (!err || err == -ESRCH)
		return err;
	return log_fail(err, "cannot read child process %d: %s; run `objsnoop doctor -p %d`", pid,
			strerror(-err), pid);
}

/* A process that the user did not name may be gone already. */
static int try_tracing(struct session *session, pid_t pid, bool late, const struct tracee *parent)
{
	struct process *process;
	int err;

	if (tracee__find(session, pid))
		return 0;
	/* Attaching can take longer than a process that waits in a probe will. */
	events__drain(session);
	err = open_child(pid, &process);
	if (!err)
		err = start_tracing(session, process, late ? ARRIVAL_LATE : ARRIVAL_NEW, parent);
	/* It was Python, and only one that was killed while held has run none. */
	if (err == -ENOENT || (err == -ESRCH && late))
		follower__count_missed(session->follower);
	return err;
}

/* A Python process that cannot be traced ends a session that has no other, or leaves a gap. */
static void note_refusal(struct session *session, pid_t pid, int err)
{
	struct process_info *process;

	if (!is_refusal(err) || session->config.stay)
		return;
	if (!session->started) {
		session__fail(session, err);
		return;
	}
	process = table__get(&session->interval.processes, &pid);
	if (process)
		process->losses[LOSS_GAP]++;
}

bool processes__is_main(const struct session *session, pid_t pid)
{
	for (int i = 0; i < session->config.pid_count; i++)
		if (session->config.pids[i] == pid)
			return true;
	return pid == session->first_pid;
}

static bool is_wanted(const struct session *session, pid_t pid)
{
	/* Behind a wrapper, the first Python process is the one that was meant. */
	return !session->stopping &&
	       (session->config.children || processes__is_main(session, pid) || !session->started);
}

static bool on_loaded(void *ctx, pid_t pid, bool late)
{
	struct session *session = ctx;
	bool first = !session->started;
	int err;

	if (!is_wanted(session, pid))
		return false;
	err = try_tracing(session, pid, late, NULL);
	note_refusal(session, pid, err);
	if (!err && first)
		session->first_pid = pid;
	return !err;
}

/* A child that is not traced must not pay for the probes that it was born with. */
static void leave_child(struct session *session, pid_t parent, pid_t child)
{
	const struct tracee *tracee = tracee__find(session, parent);
	struct process *process;

	follower__drop(session->follower, child);
	if (!tracee || process__try_open(child, &process))
		return;
	link__disinherit(tracee->link, process);
	sampling__disinherit(tracee, process);
	process__close(process);
}

static void on_forked(void *ctx, pid_t parent, pid_t child, bool late)
{
	struct session *session = ctx;
	int err = -ENOENT;

	/* The parent's last calls of id() may still be in the ring. */
	if (session->config.ids_only)
		events__drain(session);
	if (is_wanted(session, child))
		err = try_tracing(session, child, late, tracee__find(session, parent));
	note_refusal(session, child, err);
	if (err)
		leave_child(session, parent, child);
}

static void on_ended(void *ctx, pid_t pid)
{
	struct tracee *tracee = tracee__find(ctx, pid);

	if (!tracee)
		return;
	tracee->replaced = !tracee->shutting_down && !process__exited(tracee->process);
	tracee__end(tracee);
}

/* The helpers of multiprocessing, which run with -c, always outlast their program by a moment. */
static void mention_survivors(const struct session *session)
{
	const struct tracee_entry *entry;

	table__for_each(&session->running, entry) {
		const struct tracee *tracee = entry->tracee;

		if (tracee->shutting_down || tracee->app_code.inline_program ||
		    process__exited(tracee->process))
			continue;
		log_note(
			"the command has ended, but process %d runs on untraced; follow it with -p %d",
			tracee->pid, tracee->pid);
		return;
	}
}

static void on_finished(void *ctx, int status)
{
	struct session *session = ctx;

	session->command_finished = true;
	session->command_status = status;
	mention_survivors(session);
	if (!session->started && !session->err && follower__missed(session->follower))
		session__fail(
			session,
			log_fail(-ESRCH,
				 "%s ended before it could be traced; try again, or if it is a "
				 "wrapper such as su or sudo, give the command that it runs",
				 session->config.launch.command[0]));
	if (!session->started && !session->err)
		session__fail(
			session,
			log_fail(
				-ENOENT,
				"%s ended with status %d and never ran CPython; give the command that starts Python",
				session->config.launch.command[0], status));
	session__stop(session);
}

/* Takes over @process. One that is not Python is still followed, as it may yet start that. */
static int attach_running(struct session *session, struct process *process)
{
	pid_t pid = process__pid(process);
	int err = follower__add(session->follower, pid);

	if (err) {
		process__close(process);
		return err;
	}
	err = start_tracing(session, process, ARRIVAL_RUNNING, NULL);
	if (err == -ENOENT)
		follower__watch(session->follower, pid);
	else if (err)
		follower__drop(session->follower, pid);
	return err;
}

static int attach_descendants(struct session *session, pid_t pid)
{
	pid_t *descendants;
	int count = list_descendants(pid, &descendants), traced = 0;

	for (int i = 0; i < count; i++) {
		struct process *process;
		int err;

		if (tracee__find(session, descendants[i]))
			continue;
		err = open_child(descendants[i], &process) ?: attach_running(session, process);
		note_refusal(session, descendants[i], err);
		traced += !err;
		/* Parents come first, so behind a wrapper this is the one that was meant. */
		if (!err && !session->first_pid && !tracee__find(session, pid))
			session->first_pid = descendants[i];
	}
	free(descendants);
	return traced;
}

/* Following starts first, so that no child slips through between the two. */
int session__attach(struct session *session, pid_t pid)
{
	struct process *process;
	int err;

	if (tracee__find(session, pid))
		return 0;
	err = process__open(pid, &process);
	if (err)
		return err;
	err = attach_running(session, process);
	if (is_refusal(err))
		return err;
	if ((session->config.children && attach_descendants(session, pid)) || !err || session->err)
		return session->err;
	if (err == -ESRCH)
		return log_fail(err, "process %d ended before it could be traced", pid);
	if (refuse_foreign_program(pid))
		return -ENOTSUP;
	return log_fail(err, "process %d is not CPython%s; check the pid with ps", pid,
			session->config.children ? ", nor is any of its children" : "");
}

static int attach_named(struct session *session)
{
	const struct session_config *config = &session->config;
	int err = 0;

	session->roots = calloc(config->pid_count + 1, sizeof(struct process *));
	if (!session->roots)
		return log_fail(-ENOMEM, "out of memory");
	/* A mistyped pid is found before any process is touched. */
	for (int i = 0; i < config->pid_count && !err; i++)
		err = process__open(config->pids[i], &session->roots[i]);
	for (int i = 0; i < config->pid_count && !err; i++)
		err = session__attach(session, config->pids[i]);
	return err;
}

int processes__start(struct session *session)
{
	const struct follow_hooks hooks = { session, on_loaded, on_forked, on_ended, on_finished };
	int err = follower__new(session->loop, &hooks, &session->follower) ?: attach_named(session);
	pid_t command;

	if (err || !session->config.launch.command)
		return err;
	command = follower__launch(session->follower, &session->config.launch);
	if (command < 0)
		return command;
	session->command = command;
	return 0;
}

void processes__count_missed(struct session *session)
{
	u64 missed = session->follower ? follower__missed(session->follower) : session->missed;
	pid_t root = session->first_pid ?: session->config.pid_count ? session->config.pids[0] : 0;
	struct process_info *process;

	if (missed == session->missed || !session->config.children || !root)
		return;
	process = table__get(&session->interval.processes, &root);
	if (process)
		process->losses[LOSS_GAP] += missed - session->missed;
	session->missed = missed;
}

bool processes__left(const struct session *session)
{
	if (session->config.stay || session->running.count)
		return true;
	/* One that is between two programs has no tracee. */
	for (int i = 0; i < session->config.pid_count; i++)
		if (!process__exited(session->roots[i]))
			return true;
	return session->command && !session->command_finished;
}

void processes__end(struct session *session)
{
	while (session->running.count)
		tracee__end(((struct tracee_entry *)table__at(&session->running, 0))->tracee);
	processes__count_missed(session);
	follower__free(session->follower);
	session->follower = NULL;
	for (int i = 0; session->roots && session->roots[i]; i++)
		process__close(session->roots[i]);
	free(session->roots);
	session->roots = NULL;
	link__wait_closed();
}
