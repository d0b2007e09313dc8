/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/value.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/suggest.h"
#include "util/log.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define MIN_SECONDS 0.001
#define MAX_SECONDS (3650 * 86400.0) /* in nanoseconds it still fits an s64 */

static const struct {
	const char *names[5];
	double seconds;
} time_units[] = {
	{ { "ms", "msec", "millisecond", "milliseconds" }, 0.001 },
	{ { "s", "sec", "secs", "second", "seconds" }, 1 },
	{ { "m", "min", "mins", "minute", "minutes" }, 60 },
	{ { "h", "hr", "hrs", "hour", "hours" }, 3600 },
	{ { "d", "day", "days" }, 86400 },
};

char *trim_spaces(char *text)
{
	size_t length;

	text += strspn(text, SPACES);
	length = strlen(text);
	while (length && strchr(SPACES, text[length - 1]))
		text[--length] = '\0';
	return text;
}

/* Takes a plain decimal and the spaces after it: strtod alone also takes signs, hex and "nan". */
static bool take_number(const char **text, double *number)
{
	size_t length = strspn(*text, DIGITS ".");
	char *end;

	*number = strtod(*text, &end);
	if (!length || end != *text + length)
		return false;
	*text = end + strspn(end, SPACES);
	return true;
}

/* Takes a unit and the spaces after it. Returns its length in seconds, or 0. */
static double take_time_unit(const char **text)
{
	size_t length = strcspn(*text, DIGITS SPACES);

	for (size_t i = 0; i < ARRAY_SIZE(time_units); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(time_units[i].names); j++) {
			const char *name = time_units[i].names[j];

			if (name && strlen(name) == length && !strncasecmp(name, *text, length)) {
				*text += length + strspn(*text + length, SPACES);
				return time_units[i].seconds;
			}
		}
	}
	return 0;
}

static bool parse_time(const char *text, double *seconds)
{
	const char *rest = text;
	double number;

	if (take_number(&rest, seconds) && !*rest)
		return true;
	for (*seconds = 0; *text;) {
		double unit = take_number(&text, &number) ? take_time_unit(&text) : 0;

		if (!unit)
			return false;
		*seconds += number * unit;
	}
	return true;
}

static int store_time(const struct flag *flag, const char *text, double *seconds)
{
	if (!parse_time(text, seconds))
		return log_fail(-EINVAL, "--%s needs a time such as 30, 500ms, 5m or 1h, not '%s'",
				flag->name, text);
	if (flag->kind == VALUE_DURATION && *seconds < MIN_SECONDS)
		return log_fail(-ERANGE, "--%s must be at least 1ms, not '%s'", flag->name, text);
	if (*seconds > MAX_SECONDS)
		return log_fail(-ERANGE, "--%s must be at most 3650d, not '%s'", flag->name, text);
	return 0;
}

static int store_percent(const struct flag *flag, const char *text, double *percent)
{
	const char *rest = text;

	if (!take_number(&rest, percent) || (*rest && strcmp(rest, "%") != 0))
		return log_fail(-EINVAL, "--%s needs a percentage such as 2 or 0.5%%, not '%s'",
				flag->name, text);
	if (flag->kind == VALUE_BUDGET && (*percent <= 0 || *percent > 100))
		return log_fail(-ERANGE, "--%s must be above 0%% and at most 100%%, not '%s'",
				flag->name, text);
	return 0;
}

/* Returns 0 for anything but a positive int. */
static int positive_int(const char *text)
{
	long number = strtol(text, NULL, 10);

	return text[strspn(text, DIGITS)] || number > INT_MAX ? 0 : (int)number;
}

static int store_count(const struct flag *flag, const char *text, int *count)
{
	*count = positive_int(text);
	if (!*count)
		return log_fail(-EINVAL, "--%s needs a whole number from 1 up, not '%s'",
				flag->name, text);
	return 0;
}

static int add_pid(struct options *options, pid_t pid)
{
	pid_t *pids;

	for (int i = 0; i < options->pid_count; i++)
		if (options->pids[i] == pid)
			return 0;
	pids = reallocarray(options->pids, options->pid_count + 1, sizeof(*pids));
	if (!pids)
		return log_fail(-ENOMEM, "out of memory");
	options->pids = pids;
	pids[options->pid_count++] = pid;
	return 0;
}

/* Spaces and line ends separate too, for -p "$(pgrep gunicorn)". */
static int store_pids(char *text, struct options *options)
{
	char *state, *word = strtok_r(text, "," SPACES, &state);
	int err = 0;

	if (!word)
		return log_fail(-EINVAL, "-p needs a process id, not '%s'", text);
	for (; word && !err; word = strtok_r(NULL, "," SPACES, &state)) {
		pid_t pid = positive_int(word);

		if (!pid)
			return log_fail(-EINVAL,
					"-p needs a process id, not '%s'; pgrep finds one by name",
					word);
		err = add_pid(options, pid);
	}
	return err;
}

static int store_text(const char *text, struct string_list *list)
{
	const char **items = reallocarray(list->items, list->count + 1, sizeof(*items));

	if (!items)
		return log_fail(-ENOMEM, "out of memory");
	list->items = items;
	items[list->count++] = text;
	return 0;
}

static int store_choice(const struct flag *flag, char *text, int *value)
{
	struct suggestion near = { .typed = text };

	/* JSON spells alive-bytes with an underscore. */
	for (char *c = strchr(text, '_'); c; c = strchr(c, '_'))
		*c = '-';
	for (const struct choice *choice = flag->choices; choice->name; choice++) {
		if (strcasecmp(choice->name, text) == 0) {
			*value = choice->value;
			return 0;
		}
		suggestion__offer(&near, choice->name);
	}
	if (near.best)
		return log_fail(-EINVAL, "--%s has no '%s'; did you mean '%s'?", flag->name, text,
				near.best);
	return log_fail(-EINVAL, "--%s has no '%s'; choose from %s", flag->name, text,
			FLAG_CHOICES(flag, ", "));
}

int flag__store(const struct flag *flag, char *text, struct options *options)
{
	void *field = (char *)options + flag->offset;

	if (flag->kind != VALUE_NONE) {
		if (!flag__takes_path(flag))
			text = trim_spaces(text);
		if (!*text)
			return log_fail(-EINVAL, "the %s of --%s is empty", flag->value_name,
					flag->name);
	}
	switch (flag->kind) {
	case VALUE_NONE:
		*(bool *)field = true;
		return 0;
	case VALUE_TEXT:
		*(const char **)field = text;
		return 0;
	case VALUE_TEXTS:
		return store_text(text, field);
	case VALUE_PIDS:
		return store_pids(text, options);
	case VALUE_COUNT:
		return store_count(flag, text, field);
	case VALUE_DURATION:
	case VALUE_OFFSET:
		return store_time(flag, text, field);
	case VALUE_BUDGET:
	case VALUE_PERCENT:
		return store_percent(flag, text, field);
	case VALUE_CHOICE:
		return store_choice(flag, text, field);
	}
	return -EINVAL;
}
