/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/describe.h"

/* Escapes what roff would turn into a hyphen or a curly quote, so that it can be pasted. */
static void print_text(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	for (; *text; text++) {
		if (*text == '-')
			fputs("\\-", out);
		else if (*text == '\'')
			fputs("\\(aq", out);
		else
			fputc(*text, out);
	}
	fputs(after, out);
}

static void print_glossary(FILE *out, const char *heading, const struct glossary_entry *entry)
{
	fprintf(out, ".SH %s\n", heading);
	for (; entry->term; entry++) {
		print_text(out, ".TP\n.B ", entry->term, "\n");
		print_text(out, "", entry->meaning, "\n");
	}
}

static void print_flags(FILE *out, unsigned int bit)
{
	const struct flag *flag;

	for_each_flag(flag, bit) {
		if (bit != CMD_NONE && flag->commands & CMD_NONE)
			continue;
		fputs(".TP\n", out);
		if (flag->letter)
			fprintf(out, "\\fB\\-%c\\fR, ", flag->letter);
		print_text(out, "\\fB\\-\\-", flag->name, "\\fR");
		if (flag->choices)
			print_text(out, " ", FLAG_CHOICES(flag, "|"), "");
		else if (flag->value_name)
			print_text(out, " \\fI", flag->value_name, "\\fR");
		print_text(out, "\n", flag->help, ".\n");
	}
}

static void print_command(FILE *out, const struct command *command)
{
	fprintf(out, ".SS %s\n", command->name);
	print_text(out, "", command->description, "\n");
	print_flags(out, command->bit);
	for (const struct example *example = command->examples; example->purpose; example++) {
		print_text(out, ".PP\n", example->purpose, ":\n");
		fprintf(out, ".RS\n.EX\nobjsnoop %s", command->name);
		print_text(out, *example->arguments ? " " : "", example->arguments, "\n.EE\n.RE\n");
	}
}

void print_man_page(FILE *out)
{
	const struct command *command;

	fputs(".TH OBJSNOOP 1 \"\" \"objsnoop " OBJSNOOP_VERSION
	      "\" \"User Commands\"\n.nh\n.ad l\n"
	      ".SH NAME\nobjsnoop \\- " OBJSNOOP_TAGLINE "\n.SH SYNOPSIS\n.nf\n",
	      out);
	for_each_command(command) {
		fprintf(out, "\\fBobjsnoop %s\\fR [FLAGS]", command->name);
		print_text(out, " ", command->synopsis, "\n");
	}
	fputs(".fi\n.SH DESCRIPTION\n"
	      "objsnoop uses eBPF to see the objects of a CPython process that was not prepared in any way.\n"
	      "Tracing needs root; under sudo, a launched program runs as the invoking user.\n"
	      "Reports go to standard output and messages to standard error.\n",
	      out);
	print_glossary(out, "OPERANDS", operand_glossary);
	fputs(".SH OPTIONS\n", out);
	print_flags(out, CMD_NONE);
	fputs(".SH COMMANDS\n", out);
	for_each_command(command)
		print_command(out, command);
	print_glossary(out, "TERMS", word_glossary);
	print_glossary(out, "EXIT STATUS", status_glossary);
	fputs(".SH SEE ALSO\n.BR python3 (1),\n.BR bpf (2)\n", out);
}
