// SPDX-License-Identifier: BSD-2-Clause
#include "target/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target/identity.h"
#include "target/procfs.h"

#define MAX_ENVIRONMENT (2 << 20)

struct invoker {
	struct identity id;
	struct passwd *account; /* NULL if the user has none */
	struct passwd account_space;
	char strings[4096];
};

struct open_request {
	const char *path;
	int flags;
	mode_t mode;
};

static bool id_from_environment(const char *name, unsigned int *id)
{
	const char *text = getenv(name);
	char *end;

	if (!text || !*text)
		return false;
	*id = strtoul(text, &end, 10);
	return !*end;
}

/* Someone in the shell of `sudo -i`, `sudo -s` or `sudo su` means to be root. */
static bool in_root_shell(void)
{
	const char *command = getenv("SUDO_COMMAND"), *shell;
	bool found = false;

	if (!command)
		return false;
	if (memmem(command, strcspn(command, " ") + 1, "/su ", 4) ||
	    !strcmp(basename(command), "su"))
		return true;
	while (!found && (shell = getusershell()))
		found = !strcmp(shell, command);
	endusershell();
	return found;
}

/* False if the invoking user is the one that we run as. */
static bool find_invoker(struct invoker *user)
{
	if (geteuid() || !id_from_environment("SUDO_UID", &user->id.uid) || !user->id.uid ||
	    in_root_shell())
		return false;
	getpwuid_r(user->id.uid, &user->account_space, user->strings, sizeof(user->strings),
		   &user->account);
	if (!id_from_environment("SUDO_GID", &user->id.gid))
		user->id.gid = user->account ? user->account->pw_gid : user->id.uid;
	user->id.group_count = user->account ? MAX_GROUPS : 0;
	if (user->account && getgrouplist(user->account->pw_name, user->id.gid, user->id.groups,
					  &user->id.group_count) < 0)
		user->id.group_count = MAX_GROUPS;
	return true;
}

int invoker__run(int (*action)(void *ctx), void *ctx)
{
	struct invoker user;

	return find_invoker(&user) ? identity__run(&user.id, action, ctx) : action(ctx);
}

static int open_requested(void *ctx)
{
	const struct open_request *request = ctx;
	int fd = open(request->path, request->flags | O_CLOEXEC, request->mode);

	return fd < 0 ? -errno : fd;
}

int invoker__open(const char *path, int flags, mode_t mode)
{
	return invoker__run(open_requested, &(struct open_request){ path, flags, mode });
}

static pid_t find_sudo(void)
{
	struct task_stat stat;

	for (pid_t pid = getppid(); pid > 1 && !procfs__stat(pid, &stat); pid = stat.parent)
		if (!strcmp(stat.name, "sudo"))
			return pid;
	return 0;
}

/* The environment that the user gave to sudo, before it was scrubbed. Returns its size. */
static ssize_t read_users_environment(char **environment)
{
	pid_t sudo = find_sudo();

	*environment = sudo ? malloc(MAX_ENVIRONMENT) : NULL;
	return *environment ? procfs__read(sudo, "environ", *environment, MAX_ENVIRONMENT) : 0;
}

/* Without their PATH and VIRTUAL_ENV, `sudo objsnoop top -- pytest` would run another program. */
static void restore_environment(char *environment, ssize_t size)
{
	const char *command = getenv("SUDO_COMMAND");
	bool path_given = command && strstr(command, " PATH=");
	char *next;

	for (char *name = environment; size > 0 && name < environment + size; name = next) {
		char *equals = strchr(name, '=');

		next = name + strlen(name) + 1;
		if (!equals)
			continue;
		*equals = '\0';
		setenv(name, equals + 1, !strcmp(name, "PATH") && !path_given);
	}
}

static void set_account_environment(const struct passwd *account)
{
	static const char *const roots[] = { "SUDO_COMMAND", "SUDO_GID",  "SUDO_HOME",
					     "SUDO_UID",     "SUDO_USER", "MAIL" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		unsetenv(roots[i]);
	if (!account)
		return;
	setenv("HOME", account->pw_dir, true);
	setenv("LOGNAME", account->pw_name, true);
	setenv("SHELL", account->pw_shell, true);
	setenv("USER", account->pw_name, true);
}

int invoker__become(void)
{
	struct invoker user;
	char *environment;
	ssize_t size;
	int err = 0;

	if (!find_invoker(&user))
		return 0;
	size = read_users_environment(&environment);
	if (setgroups(user.id.group_count, user.id.groups) ||
	    setresgid(user.id.gid, user.id.gid, user.id.gid) ||
	    setresuid(user.id.uid, user.id.uid, user.id.uid)) {
		err = -errno;
	} else {
		restore_environment(environment, size);
		set_account_environment(user.account);
	}
	free(environment);
	return err;
}
