// SPDX-License-Identifier: BSD-2-Clause
#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/invoker.h"
#include "util/log.h"

/* Shells hand over pipes below this, as in `<(...)`. */
#define INHERITABLE_FDS 256

struct failure {
	int err;
	bool at_exec;
};

static bool inherited[INHERITABLE_FDS];
static struct rlimit inherited_file_limit;

/* Notes what belongs to the command, then raises our own limit: each target takes descriptors. */
__attribute__((constructor)) static void note_inheritance(void)
{
	struct rlimit raised;

	for (int fd = 0; fd < INHERITABLE_FDS; fd++)
		inherited[fd] = fcntl(fd, F_GETFD) == 0;
	getrlimit(RLIMIT_NOFILE, &inherited_file_limit);
	raised = (struct rlimit){ inherited_file_limit.rlim_max, inherited_file_limit.rlim_max };
	setrlimit(RLIMIT_NOFILE, &raised);
}

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		if (signal(number, SIG_DFL) == SIG_IGN && number == SIGHUP)
			signal(number, SIG_IGN); /* under nohup */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static int pass_descriptors(const struct launch *launch)
{
	const int standard[] = { launch->stdin_fd, launch->stdout_fd, launch->stderr_fd };

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (standard[fd] >= 0 && dup2(standard[fd], fd) < 0)
			return -errno;
	for (int fd = STDERR_FILENO + 1; fd < INHERITABLE_FDS; fd++)
		if (!inherited[fd])
			fcntl(fd, F_SETFD, FD_CLOEXEC);
	close_range(INHERITABLE_FDS, ~0U, CLOSE_RANGE_CLOEXEC);
	return 0;
}

static _Noreturn void run_command(const struct launch *launch, int channel)
{
	struct failure failure = { 0 };
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(127);
	failure.err = pass_descriptors(launch) ?: invoker__become();
	if (!failure.err) {
		prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
		setrlimit(RLIMIT_NOFILE, &inherited_file_limit);
		reset_signals();
		execvp(launch->command[0], launch->command);
		failure = (struct failure){ -errno, true };
	}
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(127);
}

static int explain_failure(const char *name, struct failure failure)
{
	const char *suffix = strrchr(name, '.');
	bool exists = access(name, F_OK) == 0;
	int err = failure.err;

	if (!failure.at_exec)
		return log_fail(err, "cannot start %s as the user who ran sudo: %s; unset SUDO_UID",
				name, strerror(-err));
	if (exists && suffix && !strcmp(suffix, ".py"))
		return log_fail(err, "%s is not an executable; use -- python3 %s", name, name);
	if (err == -ENOENT && exists && strchr(name, '/'))
		return log_fail(err, "cannot run %s: its interpreter is missing; check its #! line",
				name);
	if (err == -ENOENT)
		return log_fail(err, "command not found: %s; check the name, or give its full path",
				name);
	return log_fail(err, "cannot run %s: %s; check the file and its permissions", name,
			strerror(-err));
}

/* The channel closes without a word when the exec succeeds. */
static int await_exec(int channel, const char *name)
{
	struct failure failure;

	send(channel, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof(failure))) != sizeof(failure))
		return 0;
	return explain_failure(name, failure);
}

pid_t launch__start(const struct launch *launch, int (*prepare)(void *ctx, pid_t pid), void *ctx)
{
	sigset_t every_signal, ours;
	int channel[2], err;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		return log_fail(-errno, "cannot start %s: %m", launch->command[0]);
	/* Our handlers must not run in the child. */
	sigfillset(&every_signal);
	pthread_sigmask(SIG_SETMASK, &every_signal, &ours);
	pid = fork();
	if (!pid) {
		close(channel[0]);
		run_command(launch, channel[1]);
	}
	err = pid < 0 ? log_fail(-errno, "cannot start %s: %m", launch->command[0]) : 0;
	pthread_sigmask(SIG_SETMASK, &ours, NULL);
	close(channel[1]);
	if (!err)
		err = prepare(ctx, pid) ?: await_exec(channel[0], launch->command[0]);
	close(channel[0]);
	if (err && pid > 0)
		wait_for_command(pid);
	return err ?: pid;
}

int wait_for_command(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
