/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "types.h"
#include "util/log.h"

#define CHUNK 4096
#define MOST_PENDING_CHUNKS \
	64 /* more than a terminal buffers, so a busy writer cannot hold us up */

struct spool {
	FILE *file;
	int master;
	int slave;
	int control; /* a byte asks for the release; its end says that objsnoop is going */
};

enum relay_input {
	FROM_PROGRAM,
	FROM_OBJSNOOP,
	FROM_KEYBOARD,
	RELAY_INPUTS
};

struct relay {
	struct pollfd inputs[RELAY_INPUTS];
	int file; /* -1 once released */
};

static size_t write_all(int fd, const char *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t written = write(fd, data + done, size - done);

		if (written <= 0)
			break;
		done += written;
	}
	return done;
}

static void replay(struct relay *relay)
{
	char chunk[CHUNK];
	ssize_t size;

	if (relay->file < 0)
		return;
	for (off_t at = 0; (size = pread(relay->file, chunk, sizeof(chunk), at)) > 0; at += size)
		write_all(STDOUT_FILENO, chunk, size);
	close(relay->file);
	relay->file = -1;
}

static bool pass_output(struct relay *relay)
{
	struct pollfd *program = &relay->inputs[FROM_PROGRAM];
	char chunk[CHUNK];
	ssize_t size = read(program->fd, chunk, sizeof(chunk));
	size_t kept;

	if (size <= 0) {
		if (!size || errno != EAGAIN)
			program->fd = -1;
		return false;
	}
	kept = write_all(relay->file, chunk, size);
	/* With the disk full, a spoilt screen is better than lost output. */
	if (kept < (size_t)size) {
		replay(relay);
		write_all(STDOUT_FILENO, chunk + kept, size - kept);
	}
	return true;
}

static void pass_input(struct relay *relay)
{
	char chunk[CHUNK];
	ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));

	if (size < 0 || relay->inputs[FROM_KEYBOARD].revents & POLLHUP)
		relay->inputs[FROM_KEYBOARD].fd = -1;
	if (size <= 0) {
		chunk[0] = CEOF;
		size = 1;
	}
	write_all(relay->inputs[FROM_PROGRAM].fd, chunk, size);
}

static void answer_objsnoop(struct relay *relay)
{
	int *control = &relay->inputs[FROM_OBJSNOOP].fd;
	char request;
	bool staying = read(*control, &request, 1) == 1;

	replay(relay);
	for (int i = 0; i < MOST_PENDING_CHUNKS && pass_output(relay); i++)
		;
	/* Once objsnoop has gone, the keyboard is the shell's. */
	relay->inputs[FROM_KEYBOARD].fd = staying && isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
	if (staying) {
		send(*control, &request, 1, MSG_NOSIGNAL);
	} else {
		close(*control);
		*control = -1;
	}
}

static _Noreturn void run_relay(const struct spool *spool, int control)
{
	static const int for_the_program[] = { SIGINT,	SIGQUIT, SIGTERM, SIGHUP,
					       SIGPIPE, SIGTTIN, SIGXFSZ };
	struct relay relay = {
		{ { spool->master, POLLIN, 0 }, { control, POLLIN, 0 }, { -1, POLLIN, 0 } },
		fileno(spool->file),
	};

	prctl(PR_SET_NAME, "objsnoop-relay");
	close(spool->slave);
	close(spool->control);
	for (size_t i = 0; i < ARRAY_SIZE(for_the_program); i++)
		signal(for_the_program[i], SIG_IGN);
	while (relay.inputs[FROM_PROGRAM].fd >= 0 || relay.inputs[FROM_OBJSNOOP].fd >= 0) {
		if (poll(relay.inputs, RELAY_INPUTS, -1) <= 0)
			continue;
		if (relay.inputs[FROM_PROGRAM].revents)
			pass_output(&relay);
		if (relay.inputs[FROM_OBJSNOOP].revents)
			answer_objsnoop(&relay);
		else if (relay.inputs[FROM_KEYBOARD].revents)
			pass_input(&relay);
	}
	_exit(0);
}

/* The real terminal echoes and translates line ends, so this one must not. */
static int open_terminal(struct spool *spool)
{
	struct termios settings;
	struct winsize size;
	struct stat real;

	if (tcgetattr(STDOUT_FILENO, &settings) || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ||
	    fstat(STDOUT_FILENO, &real))
		return -errno;
	settings.c_lflag &= ~ECHO;
	settings.c_oflag &= ~OPOST;
	if (openpty(&spool->master, &spool->slave, NULL, &settings, &size))
		return -errno;
	fcntl(spool->master, F_SETFL, O_NONBLOCK);
	fcntl(spool->master, F_SETFD, FD_CLOEXEC);
	fcntl(spool->slave, F_SETFD, FD_CLOEXEC);
	if (fchown(spool->slave, real.st_uid, real.st_gid))
		log_debug("the program may be unable to reopen its terminal: %s", strerror(errno));
	return 0;
}

static int start_relay(struct spool *spool)
{
	int ends[2];
	pid_t pid;
	int err;

	spool->file = tmpfile();
	if (!spool->file || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	fcntl(fileno(spool->file), F_SETFD, FD_CLOEXEC);
	spool->control = ends[0];
	pid = fork();
	if (!pid)
		run_relay(spool, ends[1]);
	err = pid < 0 ? -errno : 0;
	close(ends[1]);
	return err;
}

int spool__new(struct spool **result)
{
	struct spool *spool = malloc(sizeof(*spool));
	int err = -ENOMEM;

	if (spool) {
		*spool = (struct spool){ NULL, -1, -1, -1 };
		err = open_terminal(spool) ?: start_relay(spool);
	}
	if (err) {
		spool__free(spool);
		return log_fail(err,
				"cannot keep the program's output off the screen: %s; use -o FILE",
				strerror(-err));
	}
	*result = spool;
	return 0;
}

static void await_relay(const struct spool *spool)
{
	char answer;

	while (read(spool->control, &answer, 1) < 0 && errno == EINTR)
		;
}

void spool__free(struct spool *spool)
{
	if (!spool)
		return;
	close(spool->slave);
	close(spool->master);
	if (!shutdown(spool->control, SHUT_WR))
		await_relay(spool);
	close(spool->control);
	if (spool->file)
		fclose(spool->file);
	free(spool);
}

int spool__terminal(const struct spool *spool)
{
	return spool->slave;
}

size_t spool__tail(const struct spool *spool, char *out, size_t size)
{
	int fd = fileno(spool->file);
	struct stat status;
	ssize_t length;

	if (fstat(fd, &status))
		return 0;
	length = pread(fd, out, size, MAX(0, status.st_size - (off_t)size));
	return MAX(0, length);
}

void spool__send_line(struct spool *spool, const char *line)
{
	write_all(spool->master, line, strlen(line));
	write_all(spool->master, "\n", 1);
}

void spool__release(struct spool *spool)
{
	if (!spool)
		return;
	close(spool->slave);
	spool->slave = -1;
	if (send(spool->control, "r", 1, MSG_NOSIGNAL) == 1)
		await_relay(spool);
}
