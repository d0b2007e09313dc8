/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/parse.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/rules.h"
#include "cli/suggest.h"
#include "cli/value.h"
#include "util/log.h"

/* What getopt_long() returns for a word that is not a flag, and for flags[0]. */
#define CODE_WORD 1
#define CODE_FIRST_FLAG 256

struct parser {
	struct options *options;
	const struct command *command;
	struct option longs[MAX_FLAGS];
	char shorts[2 * MAX_FLAGS + 2];
};

static unsigned int parser__scope(const struct parser *parser)
{
	return parser->command ? parser->command->bit : CMD_NONE;
}

static void parser__enter(struct parser *parser, const struct command *command)
{
	char *letters = stpcpy(parser->shorts, "-:");
	struct option *next = parser->longs;
	const struct flag *flag;

	parser->command = command;
	for_each_flag(flag, parser__scope(parser)) {
		bool valued = flag->kind != VALUE_NONE;

		*next++ = (struct option){ flag->name, valued ? required_argument : no_argument,
					   NULL, CODE_FIRST_FLAG + (int)(flag - flags) };
		if (flag->letter)
			letters += sprintf(letters, valued ? "%c:" : "%c", flag->letter);
	}
	*next = (struct option){ 0 };
}

static const struct flag *parser__flag(const struct parser *parser, int code)
{
	const struct flag *flag;

	for_each_flag(flag, parser__scope(parser))
		if (code == CODE_FIRST_FLAG + (flag - flags) || (code && code == flag->letter))
			return flag;
	return NULL;
}

static int refuse_elsewhere(const struct parser *parser, const char *name, unsigned int bits)
{
	const struct command *command;
	char names[128] = "", *end = names;

	if (bits == CMD_NONE)
		return log_fail(-EINVAL, "--%s takes no command: objsnoop --%s", name, name);
	for_each_command(command)
		if (command->bit & bits)
			end += sprintf(end, "%s%s", end == names ? "" : ", ", command->name);
	if (!parser->command)
		return log_fail(-EINVAL, "--%s goes after a command: %s", name, names);
	return log_fail(-EINVAL, "%s has no --%s; it is a flag of %s", parser->command->name, name,
			names);
}

static int refuse_flag(const struct parser *parser, char *word, char letter)
{
	char *typed = word + strspn(word, "-");
	struct suggestion near = { .typed = typed };
	const char *known = NULL;
	const struct flag *flag;
	unsigned int bits = 0;

	typed[strcspn(typed, "=")] = '\0';
	for_each_flag(flag, ~0U) {
		if (flag->commands & parser__scope(parser)) {
			suggestion__offer(&near, flag->name);
		} else if (letter ? flag->letter == letter : strcmp(flag->name, typed) == 0) {
			known = flag->name;
			bits |= flag->commands;
		}
	}
	if (near.best && (!known || near.distance == 0))
		return log_fail(-EINVAL, "unknown flag %s; did you mean --%s?", word, near.best);
	if (known)
		return refuse_elsewhere(parser, known, bits);
	return log_fail(-EINVAL, "unknown flag %s; see objsnoop%s%s --help", word,
			parser->command ? " " : "", parser->command ? parser->command->name : "");
}

static int take_command(struct parser *parser, const char *word)
{
	struct suggestion near = { .typed = word };
	const struct command *command;

	if (strcasecmp(word, "help") == 0) {
		parser->options->help = true;
		return 0;
	}
	for_each_command(command) {
		if (strcasecmp(command->name, word) == 0) {
			parser__enter(parser, command);
			return 0;
		}
		suggestion__offer(&near, command->name);
	}
	if (near.best)
		return log_fail(-EINVAL, "unknown command '%s'; did you mean '%s'?", word,
				near.best);
	return log_fail(-EINVAL, "unknown command '%s'; objsnoop --help lists them", word);
}

static int take_word(struct parser *parser, char *word)
{
	const struct command *command = parser->command;

	if (!command)
		return take_command(parser, trim_spaces(word));
	if (command->operand && !parser->options->operand) {
		parser->options->operand = command->bit == CMD_REPORT ? word : trim_spaces(word);
		return 0;
	}
	if (command->bit != CMD_REPORT && *word && !word[strspn(word, "0123456789")])
		return log_fail(-EINVAL, "unexpected '%s'; did you mean -p %s?", word, word);
	if (command->bit & CMD_TARGETED)
		return log_fail(-EINVAL, "unexpected '%s'; to launch it, put -- before it", word);
	return log_fail(-EINVAL, "unexpected '%s'; usage: objsnoop %s %s", word, command->name,
			command->synopsis);
}

/* @word is the argument in which getopt_long() found @code. */
static int take(struct parser *parser, int code, char *word)
{
	const struct flag *flag = parser__flag(parser, code == ':' || code == '?' ? optopt : code);

	if (code == CODE_WORD)
		return take_word(parser, word);
	if (!flag)
		return refuse_flag(parser, word, (char)optopt);
	if (code == '?')
		return log_fail(-EINVAL, "--%s takes no value", flag->name);
	/* In "-o --json" the file was forgotten. */
	if (code == ':' || (flag->kind != VALUE_NONE && strncmp(optarg, "--", 2) == 0))
		return log_fail(-EINVAL, "--%s needs a value: --%s %s", flag->name, flag->name,
				flag->choices ? FLAG_CHOICES(flag, "|") : flag->value_name);
	return flag__store(flag, optarg, parser->options);
}

/* What follows "--". */
static int take_rest(struct parser *parser, char **rest)
{
	int err = 0;

	if (*rest && parser__scope(parser) & CMD_TARGETED) {
		parser->options->command = rest;
		return 0;
	}
	if (*rest && parser__scope(parser) != CMD_REPORT)
		return log_fail(-EINVAL, "only top, ids, trace, record and watch can launch '%s'",
				*rest);
	for (; *rest && !err; rest++)
		err = take_word(parser, *rest);
	return err;
}

int options__parse(struct options *options, const struct command **command, int argc, char **argv)
{
	struct parser parser = { .options = options };
	int err = 0;

	*options = (struct options){ .interval = 1, .threshold = -1, .format = FORMAT_UNSET };
	parser__enter(&parser, NULL);
	for (optind = 0; !err;) {
		char *word = argv[optind ? optind : 1];
		int code = getopt_long(argc, argv, parser.shorts, parser.longs, NULL);

		if (code == -1)
			break;
		err = take(&parser, code, word);
	}
	*command = parser.command;
	if (!err)
		err = take_rest(&parser, argv + optind);
	if (err || !parser.command || options->help)
		return err;
	return options__check(options, parser.command);
}

void options__free(struct options *options)
{
	const struct flag *flag;

	for_each_flag(flag, ~0U) {
		if (flag->kind == VALUE_TEXTS) {
			struct string_list *list = (void *)((char *)options + flag->offset);

			free(list->items);
			*list = (struct string_list){ 0 };
		}
	}
	free(options->pids);
	options->pids = NULL;
}
