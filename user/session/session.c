/* SPDX-License-Identifier: BSD-2-Clause */
/* A session's life, and the loop that drives it. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "session/internal.h"
#include "session/loop.h"
#include "util/clock.h"
#include "util/log.h"

#define DRAIN_SECONDS 0.02
#define BUDGET_SECONDS 0.1

void session__fail(struct session *session, int err)
{
	if (!err)
		return;
	if (!session->err)
		session->err = err;
	session__stop(session);
}

void session__stop(struct session *session)
{
	session->stopping = true;
	loop__break(session->loop);
}

double session__time(const struct session *session, u64 ns)
{
	return ns > session->start_ns ? (double)(ns - session->start_ns) / NS_PER_SECOND : 0;
}

static void on_drain(void *ctx)
{
	struct session *session = ctx;
	const struct tracee_entry *entry;

	events__drain(session);
	table__for_each(&session->running, entry)
		sweep__let_go(entry->tracee);
	holders__poll(session);
	if (session->hooks.idle && !session->err)
		session__fail(session, session->hooks.idle(session->hooks.ctx));
	processes__count_missed(session);
	if (!processes__left(session))
		session__stop(session);
}

static void on_interval(void *session)
{
	interval__close(session);
}

static void on_budget(void *session)
{
	interval__check_budget(session);
}

static void on_time_up(void *session)
{
	session__stop(session);
}

/* The terminal sends its signals to a launched command too. One sent to us alone is passed on. */
static void on_signal(void *ctx)
{
	struct session *session = ctx;
	struct signalfd_siginfo signal = { 0 };

	if (read(session->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	/* The rest of a pipeline has stopped, and the shell waits for us: there it ends tracing. */
	if (signal.ssi_signo == SIGTSTP && isatty(STDOUT_FILENO)) {
		log_note(
			"not suspended, as the probes would go on slowing the target; Ctrl-C ends tracing");
		return;
	}
	session->signal_to_pass = signal.ssi_code == SI_KERNEL ? 0 : (int)signal.ssi_signo;
	session__stop(session);
}

bool session__is_interrupted(struct session *session)
{
	double duration = session->config.duration;

	on_signal(session);
	if (session->started && duration > 0 && session__time(session, now_ns()) >= duration)
		session__stop(session);
	return session->stopping;
}

static sigset_t handled_signals(const struct session_config *config)
{
	struct sigaction hangup = { 0 };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* A blocked signal arrives even if it is ignored, as under nohup. */
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	/* Sampling slows down by itself, and a launched program is suspended along with us. */
	if (config->mode != MODE_SAMPLED && !config->launch.command)
		sigaddset(&signals, SIGTSTP);
	return signals;
}

/* The clock starts with the first process, so that attaching takes nothing from a duration. */
void session__begin(struct session *session)
{
	const struct session_config *config = &session->config;
	struct event_base *loop = session->loop;
	struct loop_source **sources = &session->sources;

	if (session->started)
		return;
	session->started = true;
	session->start_ns = session->interval_start_ns = now_ns();
	session__fail(session, loop__every(loop, sources, config->interval, on_interval, session));
	if (config->duration > 0)
		session__fail(session,
			      loop__every(loop, sources, config->duration, on_time_up, session));
	if (config->mode == MODE_IDS && !config->launch.command)
		session__fail(session,
			      loop__every(loop, sources, BUDGET_SECONDS, on_budget, session));
}

static int prepare(struct session *session)
{
	sigset_t signals = handled_signals(&session->config);

	session->catalog = catalog__new();
	session->loop = loop__new();
	if (!session->catalog || !session->loop)
		return log_fail(-ENOMEM, "out of memory");
	session->buffer_type = catalog__add_name(session->catalog, BUFFER_TYPE);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signal_fd < 0)
		return log_fail(-errno, "cannot listen for signals: %m");
	return loop__on_readable(session->loop, &session->sources, session->signal_fd, on_signal,
				 session);
}

int session__new(const struct session_config *config, const struct session_hooks *hooks,
		 struct session **out)
{
	struct session *session = malloc(sizeof(*session));
	int err;

	if (!session)
		return log_fail(-ENOMEM, "out of memory");
	*session = (struct session){
		.config = *config,
		.hooks = hooks ? *hooks : (struct session_hooks){ 0 },
		.running = TABLE_OF(struct tracee_entry, serial),
		.signal_fd = -1,
	};
	analyses__init(&session->analyses, &session->config);
	profile__init(&session->interval, config->mode);
	profile__init(&session->total, config->mode);
	err = prepare(session);
	if (err) {
		session__free(session);
		return err;
	}
	*out = session;
	return 0;
}

void session__free(struct session *session)
{
	if (!session)
		return;
	tracees__free(session);
	analyses__clear(&session->analyses);
	loop__free(session->loop, session->sources);
	tracer__free(session->tracer);
	if (session->signal_fd >= 0)
		close(session->signal_fd);
	profile__clear(&session->interval);
	profile__clear(&session->total);
	table__clear(&session->holders.path_shapes);
	catalog__free(session->catalog);
	free(session);
}

static int start(struct session *session)
{
	struct loop_source **sources = &session->sources;
	int err;

	analyses__work_ahead(&session->analyses);
	err = tracer__new(events__take, session, &session->tracer) ?:
	      loop__on_wakeup(session->loop, sources, tracer__fd(session->tracer), on_drain, session) ?:
	      loop__every(session->loop, sources, DRAIN_SECONDS, on_drain, session) ?:
	      (session->driver ? session->driver->prepare(session->driver->ctx) : 0) ?:
	      processes__start(session);
	if (!err && session->config.stay)
		session__begin(session);
	return err;
}

int session__run(struct session *session)
{
	session__fail(session, start(session));
	if (!session->stopping)
		loop__run(session->loop);
	session->stopping = true;
	processes__end(session);
	if (session->signal_to_pass && session->command && !session->command_finished)
		kill(session->command, session->signal_to_pass);
	if (session->started)
		interval__close(session);
	return session->err;
}

bool session__stopping(const struct session *session)
{
	return session->stopping;
}

bool session__started(const struct session *session)
{
	return session->started;
}

void session__allow_signals(struct session *session)
{
	sigset_t signals = handled_signals(&session->config);

	on_signal(session);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

int session__wait(struct session *session)
{
	if (session->command && !session->command_finished) {
		session__allow_signals(session);
		session->command_status = wait_for_command(session->command);
		session->command_finished = true;
	}
	return session->command_status;
}

struct event_base *session__loop(struct session *session)
{
	return session->loop;
}

struct catalog *session__catalog(struct session *session)
{
	return session->catalog;
}

const struct profile *session__total(const struct session *session)
{
	return &session->total;
}

struct interpreter *session__interpreter(struct session *session, pid_t pid)
{
	const struct tracee *tracee = tracee__find(session, pid);

	return tracee ? tracee->interpreter : NULL;
}

/* A process that is long gone has no reader left, and one of its fellows stands in. */
static struct source_reader *source_of(const struct session *session, pid_t pid)
{
	const struct tracee *tracee = tracee__find(session, pid);

	for (const struct tracee *ended = session->ended; ended && !tracee; ended = ended->next)
		if (ended->pid == pid)
			tracee = ended;
	if (!tracee && session->running.count)
		tracee = ((const struct tracee_entry *)table__at(&session->running, 0))->tracee;
	if (!tracee)
		tracee = session->ended;
	return tracee ? tracee->source : NULL;
}

const char *session__source_line(struct session *session, u32 pid, u32 file, int line)
{
	struct source_reader *source = source_of(session, (pid_t)pid);

	return source ? source_reader__line(source, catalog__name(session->catalog, file), line)
		      : NULL;
}
