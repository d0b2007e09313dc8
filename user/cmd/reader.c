// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/reader.h"

#include <errno.h>
#include <signal.h>

#include "cmd/run.h"

static int open_reader(pid_t pid, struct interpreter **interpreter, struct reader **reader)
{
	int err = interpreter__open(pid, interpreter);

	if (err)
		return err;
	err = reader__open(*interpreter, reader);
	return err ? log_fail(err, "cannot read process %d: %s", pid, strerror(-err)) : 0;
}

int run_reader(const struct options *options,
	       int (*report)(const struct interpreter *interpreter, struct reader *reader,
			     FILE *out, const struct options *options))
{
	struct interpreter *interpreter = NULL;
	struct reader *reader = NULL;
	int err = open_reader(options->pids[0], &interpreter, &reader);
	FILE *out = err ? NULL : run_open_output(options);

	signal(SIGPIPE, SIG_IGN);
	if (out) {
		err = report(interpreter, reader, out, options);
		err = run_close_output(out, options) ?: err;
	}
	reader__free(reader);
	interpreter__close(interpreter);
	if (err == -EINVAL)
		return STATUS_USAGE;
	return err || !out ? STATUS_FAILED : STATUS_OK;
}
