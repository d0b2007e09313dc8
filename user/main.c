/* SPDX-License-Identifier: BSD-2-Clause */
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/describe.h"
#include "cli/parse.h"
#include "util/log.h"

#define LARGE_BLOCK (2 << 20)

/* Names are UTF-8 whatever the locale, and sudo, cron and containers often leave it as "C". */
static void use_utf8(void)
{
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
}

/* The next thing opened would take a closed stream's number, and be sent its text. */
static void fill_standard_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
}

static int describe(const struct options *options, const struct command *command)
{
	if (options->help) {
		print_help(stdout, command);
	} else if (options->version) {
		puts("objsnoop " OBJSNOOP_VERSION);
	} else if (options->man) {
		print_man_page(stdout);
	} else if (options->completions) {
		print_completions(stdout, options->completions);
	} else {
		print_help(stderr, NULL);
		return STATUS_USAGE;
	}
	if (fflush(stdout) || ferror(stdout))
		return log_fail(STATUS_FAILED, "cannot write the output: %s", strerror(errno));
	return STATUS_OK;
}

static int run(const struct options *options, const struct command *command)
{
	if (!command || options->help || options->version || options->man || options->completions)
		return describe(options, command);
	if (options->verbose)
		log_set_verbose();
	return command->run(options);
}

int main(int argc, char **argv)
{
	const struct command *command;
	struct options options;
	int status;

	fill_standard_streams();
	/* If our parent had it ignored, a launched program's exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	/* Left to adapt, malloc keeps the old copies of growing tables resident. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	use_utf8();
	if (options__parse(&options, &command, argc, argv))
		status = STATUS_USAGE;
	else
		status = run(&options, command);
	options__free(&options);
	return status;
}
