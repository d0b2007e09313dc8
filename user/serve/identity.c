// SPDX-License-Identifier: BSD-2-Clause
#include "serve/identity.h"

#include <stdio.h>
#include <string.h>

#include "target/procfs.h"

#define SERVICE_VARIABLE "OTEL_SERVICE_NAME="
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

static bool set_service(struct identity *identity, const char *name, size_t length)
{
	/* The cut falls between characters. */
	if (length >= sizeof(identity->service))
		for (length = sizeof(identity->service) - 1;
		     length && (name[length] & 0xc0) == 0x80;)
			length--;
	snprintf(identity->service, sizeof(identity->service), "%.*s", (int)length, name);
	return length > 0;
}

static bool name_from_environment(struct identity *identity, const struct process_texts *texts)
{
	const char *end = texts->environment + texts->environment_size;
	size_t skip = strlen(SERVICE_VARIABLE);

	for (const char *entry = texts->environment; entry < end; entry += strlen(entry) + 1)
		if (!strncmp(entry, SERVICE_VARIABLE, skip))
			return set_service(identity, entry + skip, strlen(entry + skip));
	return false;
}

/* The innermost unit, without the instance of a template. A user's own manager names nothing. */
static bool name_from_unit(struct identity *identity, const char *cgroup)
{
	const char *unit = NULL, *end = NULL;

	for (const char *at = cgroup; (at = strstr(at, ".service")); at++) {
		if (at[8] && at[8] != '/' && at[8] != '\n')
			continue;
		for (end = unit = at; unit > cgroup && unit[-1] != '/';)
			unit--;
	}
	if (!unit || !strncmp(unit, "user@", 5))
		return false;
	return set_service(identity, unit,
			   (const char *)(memchr(unit, '@', end - unit) ?: end) - unit);
}

static bool is_interpreter(const char *word)
{
	return !strncmp(basename(word), "python", 6) && !strchr(word, ' ');
}

/* The script or module, or else the program. A rewritten title counts up to its first space. */
static void name_from_command(struct identity *identity, const struct process_texts *texts)
{
	const char *end = texts->cmdline + texts->cmdline_size, *word = texts->cmdline;
	const char *name;
	size_t length;

	if (!is_interpreter(word)) {
		length = strcspn(word, " :");
		name = (const char *)memrchr(word, '/', length) ?: word;
		name += *name == '/';
		set_service(identity, name, length - (name - word));
		return;
	}
	for (word += strlen(word) + 1; word < end && *word == '-'; word += strlen(word) + 1) {
		const char *option = word + 1 + strspn(word + 1, "bBdEiIOPqRsSuvx");

		if (*option == 'c' || !word[1])
			return;
		if (*option == 'm' && option[1]) {
			word = option + 1;
			break;
		}
		if ((*option == 'W' || *option == 'X') && !option[1] && option + 2 < end)
			word += strlen(word) + 1;
	}
	if (word >= end)
		return;
	name = basename(word);
	length = strlen(name);
	set_service(identity, name,
		    length > 3 && !strcmp(name + length - 3, ".py") ? length - 3 : length);
}

static void find_container(struct identity *identity, const char *cgroup)
{
	for (const char *at = cgroup; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_DIGITS)
			memcpy(identity->container, at, SHORT_ID_DIGITS);
		at += digits ?: 1;
	}
}

struct identity identity_from(const struct process_texts *texts)
{
	struct identity identity = { 0 };

	find_container(&identity, texts->cgroup);
	/* Around a container, the unit is that of its runtime. */
	if (!name_from_environment(&identity, texts) &&
	    (*identity.container || !name_from_unit(&identity, texts->cgroup)))
		name_from_command(&identity, texts);
	if (!*identity.service)
		set_service(&identity, "python", 6);
	return identity;
}

static size_t read_file(pid_t pid, const char *name, char *text, size_t size)
{
	ssize_t length = procfs__read(pid, name, text, size);

	if (length > 0)
		return length;
	*text = '\0';
	return 0;
}

struct identity identity_of(pid_t pid)
{
	char cgroup[8192], cmdline[8192], environment[131072];
	struct process_texts texts = { .cgroup = cgroup,
				       .cmdline = cmdline,
				       .environment = environment };

	read_file(pid, "cgroup", cgroup, sizeof(cgroup));
	texts.cmdline_size = read_file(pid, "cmdline", cmdline, sizeof(cmdline));
	texts.environment_size = read_file(pid, "environ", environment, sizeof(environment));
	return identity_from(&texts);
}
