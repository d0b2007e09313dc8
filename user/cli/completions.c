/* SPDX-License-Identifier: BSD-2-Clause */
#include <string.h>

#include "cli/describe.h"

/* Prints the first clause of @text for use inside double quotes, which all three shells share. */
static void print_brief(FILE *out, const char *text)
{
	for (; *text && *text != ';' && strncmp(text, " (", 2) != 0; text++) {
		if (strchr("\"\\$", *text))
			fputc('\\', out);
		fputc(*text, out);
	}
}

static void bash_print_scope(FILE *out, const char *name, unsigned int bit)
{
	const struct command *command;
	const struct flag *flag;

	fprintf(out, "\t%s)\n\t\tcase $prev in\n", name);
	for_each_flag(flag, bit) {
		if (flag->kind == VALUE_NONE)
			continue;
		fprintf(out, "\t\t--%s", flag->name);
		if (flag->letter)
			fprintf(out, " | -%c", flag->letter);
		if (flag__takes_path(flag))
			fputs(") paths=1 ;;\n", out);
		else
			fprintf(out, ") words=\"%s\" ;;\n",
				flag->kind == VALUE_PIDS ? "$(cd /proc && echo [0-9]*)"
							 : FLAG_CHOICES(flag, " "));
	}
	fputs("\t\t*)\n\t\t\twords=\"", out);
	for_each_flag(flag, bit)
		fprintf(out, " --%s", flag->name);
	for_each_command(command)
		if (bit == CMD_NONE)
			fprintf(out, " %s", command->name);
	fprintf(out, "\"\n%s\t\t\t;;\n\t\tesac\n\t\t;;\n",
		bit == CMD_REPORT ? "\t\t\t[[ $cur == -* ]] || paths=1\n" : "");
}

static void print_bash(FILE *out)
{
	const struct command *command;

	fputs("# shellcheck shell=bash\n"
	      "_objsnoop() {\n"
	      "\tlocal cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]}\n"
	      "\tlocal command='' words='' paths='' i\n"
	      "\tfor ((i = 1; i < COMP_CWORD; i++)); do\n"
	      "\t\tcase ${COMP_WORDS[i]} in\n"
	      "\t\t--)\n"
	      "\t\t\tdeclare -F _command_offset >/dev/null && _command_offset $((i + 1))\n"
	      "\t\t\treturn\n"
	      "\t\t\t;;\n"
	      "\t\t-*) ;;\n"
	      "\t\t*) command=${command:-${COMP_WORDS[i]}} ;;\n"
	      "\t\tesac\n"
	      "\tdone\n"
	      "\tcase $command in\n",
	      out);
	for_each_command(command)
		bash_print_scope(out, command->name, command->bit);
	bash_print_scope(out, "*", CMD_NONE);
	fputs("\tesac\n"
	      "\tif [[ $paths ]]; then\n"
	      "\t\tcompopt -o filenames 2>/dev/null\n"
	      "\t\tmapfile -t COMPREPLY < <(compgen -f -- \"$cur\")\n"
	      "\telse\n"
	      "\t\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$cur\")\n"
	      "\tfi\n"
	      "}\n"
	      "complete -F _objsnoop objsnoop\n",
	      out);
}

static void zsh_print_flag(FILE *out, const struct flag *flag, const char *spelling)
{
	fprintf(out, " \\\n\t\t\"%s%s[", flag__repeats(flag) ? "*" : "", spelling);
	print_brief(out, flag->help);
	fputc(']', out);
	if (flag->choices)
		fprintf(out, ":value:(%s)", FLAG_CHOICES(flag, " "));
	else if (flag__takes_path(flag))
		fputs(":path:_files", out);
	else if (flag->kind != VALUE_NONE)
		fputs(flag->kind == VALUE_PIDS ? ":pid:_pids" : ":value: ", out);
	fputc('"', out);
}

static void zsh_print_arguments(FILE *out, unsigned int bit)
{
	const struct flag *flag;
	char spelling[64];

	fputs("\t_arguments", out);
	for_each_flag(flag, bit) {
		snprintf(spelling, sizeof(spelling), "--%s%s", flag->name,
			 flag->kind == VALUE_NONE ? "" : "=");
		zsh_print_flag(out, flag, spelling);
		if (flag->letter)
			zsh_print_flag(out, flag, (char[]){ '-', flag->letter, '\0' });
	}
}

static void print_zsh(FILE *out)
{
	const struct command *command;

	fputs("#compdef objsnoop\n"
	      "local dashes=${words[(i)--]}\n"
	      "if ((dashes < CURRENT)); then\n"
	      "\tshift $dashes words\n"
	      "\t((CURRENT -= dashes))\n"
	      "\t_normal\n"
	      "\treturn\n"
	      "fi\n"
	      "local -a subcommands=(\n",
	      out);
	for_each_command(command) {
		fprintf(out, "\t\"%s:", command->name);
		print_brief(out, command->summary);
		fputs("\"\n", out);
	}
	fputs(")\ncase $CURRENT:$words[2] in\n2:* | *:-*)\n", out);
	zsh_print_arguments(out, CMD_NONE);
	fputs(" \\\n\t\t'1:command:{_describe command subcommands}'\n\t;;\n", out);
	for_each_command(command) {
		fprintf(out, "*:%s)\n\tshift words\n\t((CURRENT--))\n", command->name);
		zsh_print_arguments(out, command->bit);
		if (command->operand)
			fprintf(out, " \\\n\t\t'1:%s:%s'", command->operand,
				command->bit == CMD_REPORT ? "_files" : " ");
		fputs("\n\t;;\n", out);
	}
	fputs("esac\n", out);
}

static void fish_print_flags(FILE *out, const char *name, unsigned int bit)
{
	const struct flag *flag;

	for_each_flag(flag, bit) {
		fprintf(out, "complete -c objsnoop -n '__objsnoop_in %s' -l %s", name, flag->name);
		if (flag->letter)
			fprintf(out, " -s %c", flag->letter);
		if (flag->kind != VALUE_NONE)
			fputs(flag__takes_path(flag) ? " -r -F" : " -x", out);
		if (flag->choices)
			fprintf(out, " -a '%s'", FLAG_CHOICES(flag, " "));
		if (flag->kind == VALUE_PIDS)
			fputs(" -a '(__fish_complete_pids)'", out);
		fputs(" -d \"", out);
		print_brief(out, flag->help);
		fputs("\"\n", out);
	}
}

static void print_fish(FILE *out)
{
	const struct command *command;

	fputs("function __objsnoop_in\n"
	      "\tset -l words (commandline -opc)[2..]\n"
	      "\tset -l plain (string match -v -- '-*' $words)\n"
	      "\tnot contains -- -- $words; and test \"$plain[1]\" = \"$argv\"\n"
	      "end\n"
	      "function __objsnoop_launched\n"
	      "\tset -l words (commandline -opc)\n"
	      "\tset -l dashes (contains -i -- -- $words); or return\n"
	      "\tset -e words[1..$dashes]\n"
	      "\tcomplete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
	      "end\n"
	      "complete -c objsnoop -f -a '(__objsnoop_launched)'\n",
	      out);
	fish_print_flags(out, "", CMD_NONE);
	for_each_command(command) {
		fprintf(out, "complete -c objsnoop -n __objsnoop_in -a %s -d \"", command->name);
		print_brief(out, command->summary);
		fputs("\"\n", out);
		fish_print_flags(out, command->name, command->bit);
		if (command->bit == CMD_REPORT)
			fprintf(out, "complete -c objsnoop -n '__objsnoop_in %s' -F\n",
				command->name);
	}
}

void print_completions(FILE *out, enum shell shell)
{
	if (shell == SHELL_BASH)
		print_bash(out);
	else if (shell == SHELL_ZSH)
		print_zsh(out);
	else
		print_fish(out);
}
