/* SPDX-License-Identifier: BSD-2-Clause */
#include <string.h>

#include "cli/describe.h"

#define WIDTH 80
#define TERM_INDENT 11
#define FLAG_INDENT 29

/* Continues a line that is at column @indent. */
static void print_wrapped(FILE *out, int indent, const char *text)
{
	for (int column = indent; *text; text += strspn(text, " ")) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length > WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
		text += length;
	}
	fputc('\n', out);
}

static void print_entry(FILE *out, int indent, const char *term, const char *text)
{
	fprintf(out, "  %-*s ", indent - 3, term);
	print_wrapped(out, indent, text);
}

static void print_flags(FILE *out, unsigned int bit)
{
	const struct flag *flag;

	fputs("\nFlags:\n", out);
	for_each_flag(flag, bit) {
		char letter[] = { '-', flag->letter, ',', '\0' }, term[64], text[512];

		snprintf(term, sizeof(term), "%3s --%s %s", flag->letter ? letter : "", flag->name,
			 flag->value_name ?: "");
		snprintf(text, sizeof(text), "%s%s%s", flag->help,
			 flag->choices ? ". One of: " : "", FLAG_CHOICES(flag, ", "));
		print_entry(out, FLAG_INDENT, term, text);
	}
}

static bool command__mentions(const struct command *command, const char *term)
{
	const struct flag *flag;

	for_each_flag(flag, command->bit)
		if (flag->value_name && strcmp(flag->value_name, term) == 0)
			return true;
	return strstr(command->synopsis, term);
}

static void print_example(FILE *out, const struct command *command, const struct example *example)
{
	fprintf(out, "  # %s\n  objsnoop %s%s%s\n", example->purpose, command->name,
		*example->arguments ? " " : "", example->arguments);
}

static void print_command_help(FILE *out, const struct command *command)
{
	const char *gap = "\n";

	fprintf(out, "Usage: objsnoop %s [FLAGS] %s\n\n", command->name, command->synopsis);
	print_wrapped(out, 0, command->description);
	for (const struct glossary_entry *entry = operand_glossary; entry->term; entry++) {
		if (command__mentions(command, entry->term)) {
			fputs(gap, out);
			print_entry(out, TERM_INDENT, entry->term, entry->meaning);
			gap = "";
		}
	}
	print_flags(out, command->bit);
	fputs("\nExamples:\n", out);
	for (const struct example *example = command->examples; example->purpose; example++)
		print_example(out, command, example);
}

static void print_overview(FILE *out)
{
	const struct command *command;

	fputs("objsnoop: " OBJSNOOP_TAGLINE "\n\n"
	      "Usage: objsnoop COMMAND [FLAGS] [-p PID | -- PROGRAM ...]\n\nCommands:\n",
	      out);
	for_each_command(command)
		print_entry(out, TERM_INDENT, command->name, command->summary);
	print_flags(out, CMD_NONE);
	fputs("\nExamples:\n", out);
	for_each_command(command)
		if (command->bit & (CMD_TOP | CMD_IDS | CMD_HEAP))
			print_example(out, command, command->examples);
	fputs("\nTracing needs root. For a command's flags, run objsnoop COMMAND --help.\n", out);
}

void print_help(FILE *out, const struct command *command)
{
	if (command)
		print_command_help(out, command);
	else
		print_overview(out);
}
