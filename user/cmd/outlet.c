/* SPDX-License-Identifier: BSD-2-Clause */
#include "cmd/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOK_UP_MS 50

struct outlet {
	FILE *file;
	struct session *const *session;
	bool replace;
	int pipe;      /* opened anew, so that writes by others to the same pipe still block */
	FILE *backlog; /* what the pipe had no room for once the session was to stop */
};

static bool write_to_file(struct outlet *outlet, const char *data, size_t size)
{
	if (outlet->replace && ftruncate(fileno(outlet->file), 0))
		return false;
	outlet->replace = false;
	return fwrite(data, 1, size, outlet->file) == size && !fflush(outlet->file);
}

static bool write_to_pipe(struct outlet *outlet, const char *data, size_t size)
{
	struct pollfd room = { .fd = outlet->pipe, .events = POLLOUT };

	while (size && !outlet->backlog) {
		ssize_t written = write(outlet->pipe, data, size);

		if (written >= 0) {
			data += written;
			size -= written;
		} else if (errno != EAGAIN) {
			return false;
		} else if (session__is_interrupted(*outlet->session)) {
			outlet->backlog = tmpfile();
			if (!outlet->backlog)
				return false;
		} else {
			poll(&room, 1, LOOK_UP_MS);
		}
	}
	return !size || fwrite(data, 1, size, outlet->backlog) == size;
}

static ssize_t write_out(void *cookie, const char *data, size_t size)
{
	struct outlet *outlet = cookie;
	bool written = outlet->pipe < 0 ? write_to_file(outlet, data, size)
					: write_to_pipe(outlet, data, size);

	return written ? (ssize_t)size : 0;
}

/* The probes are out by now, so this may take as long as the reader likes. */
static bool deliver_backlog(struct outlet *outlet)
{
	char data[BUFSIZ];
	size_t size;

	session__allow_signals(*outlet->session);
	if (fseek(outlet->backlog, 0, SEEK_SET))
		return false;
	while ((size = fread(data, 1, sizeof(data), outlet->backlog)))
		if (!write_to_file(outlet, data, size))
			return false;
	return !ferror(outlet->backlog);
}

static int close_out(void *cookie)
{
	struct outlet *outlet = cookie;
	int cause = outlet->backlog && !deliver_backlog(outlet) ? errno : 0;

	if (outlet->backlog)
		fclose(outlet->backlog);
	if (outlet->pipe >= 0)
		close(outlet->pipe);
	if (outlet->file != stdout && fclose(outlet->file) && !cause)
		cause = errno;
	free(outlet);
	errno = cause;
	return cause ? EOF : 0;
}

static int reopen_pipe(int fd)
{
	struct stat status;
	char path[64];

	if (fstat(fd, &status) || !S_ISFIFO(status.st_mode))
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

FILE *outlet__open(FILE *file, bool replace, struct session *const *session)
{
	const cookie_io_functions_t functions = { .write = write_out, .close = close_out };
	struct outlet *outlet = malloc(sizeof(*outlet));
	FILE *stream;

	if (!outlet) {
		if (file != stdout)
			fclose(file);
		return NULL;
	}
	*outlet = (struct outlet){ file, session, replace, reopen_pipe(fileno(file)), NULL };
	if (outlet->pipe < 0 && !replace) {
		free(outlet);
		return file;
	}
	stream = fopencookie(outlet, "w", functions);
	if (!stream)
		close_out(outlet);
	return stream;
}
