/* SPDX-License-Identifier: BSD-2-Clause */
/* Every command and flag. The parser, the help, the man page and the completions all read this. */
#pragma once

#include <stddef.h>

#include "cmd/options.h"

#define OBJSNOOP_VERSION "0.1.0"
#define OBJSNOOP_TAGLINE "trace the births, deaths and reused ids of Python objects"

#define MAX_EXAMPLES 4
#define MAX_FLAGS 64

enum command_bit {
	CMD_TOP = 1 << 0,
	CMD_IDS = 1 << 1,
	CMD_TRACE = 1 << 2,
	CMD_RECORD = 1 << 3,
	CMD_REPORT = 1 << 4,
	CMD_WATCH = 1 << 5,
	CMD_INSPECT = 1 << 6,
	CMD_HEAP = 1 << 7,
	CMD_SERVE = 1 << 8,
	CMD_DOCTOR = 1 << 9,
	CMD_NONE = 1 << 10, /* objsnoop with no command */
};

/* The commands that take a TARGET: -p PID or -- COMMAND. */
#define CMD_TARGETED (CMD_TOP | CMD_IDS | CMD_TRACE | CMD_RECORD | CMD_WATCH)
#define CMD_ONE_PID (CMD_INSPECT | CMD_HEAP | CMD_DOCTOR)

struct example {
	const char *purpose;
	const char *arguments; /* what follows the command's name */
};

struct command {
	const char *name;
	enum command_bit bit;
	int (*run)(const struct options *options);
	const char *synopsis;
	const char *operand; /* its name, if the command takes one */
	const char *summary;
	const char *description;
	struct example examples[MAX_EXAMPLES + 1];
};

enum value_kind {
	VALUE_NONE,	/* bool */
	VALUE_TEXT,	/* const char * */
	VALUE_TEXTS,	/* struct string_list */
	VALUE_PIDS,	/* pids and pid_count */
	VALUE_COUNT,	/* int, from 1 */
	VALUE_DURATION, /* double, in seconds, above 0 */
	VALUE_OFFSET,	/* the same, from 0 */
	VALUE_BUDGET,	/* double, in percent, above 0 and up to 100 */
	VALUE_PERCENT,	/* the same, from 0 and unbounded */
	VALUE_CHOICE,	/* an enum */
};

struct choice {
	const char *name;
	int value;
};

/* A name may have several entries, for different commands. */
struct flag {
	const char *name;
	char letter;
	unsigned int commands;
	enum value_kind kind;
	size_t offset;		/* in struct options */
	const char *value_name; /* FILE and PATH are completed as paths, and kept as typed */
	const char *help;
	const struct choice *choices;
};

struct glossary_entry {
	const char *term;
	const char *meaning;
};

/* Each list ends with an entry of zeros. */
extern const struct command commands[];
extern const struct flag flags[];
extern const struct glossary_entry operand_glossary[];
extern const struct glossary_entry word_glossary[];
extern const struct glossary_entry status_glossary[];

#define for_each_command(command) for ((command) = commands; (command)->name; (command)++)
#define for_each_flag(flag, bits)                    \
	for ((flag) = flags; (flag)->name; (flag)++) \
		if ((flag)->commands & (bits))

bool flag__takes_path(const struct flag *flag);
bool flag__repeats(const struct flag *flag);
/* Its choices with @separator between them. Returns @out. */
char *flag__choices(const struct flag *flag, const char *separator, char *out, size_t size);

/* Valid until the end of the enclosing block. */
#define FLAG_CHOICES(flag, separator) flag__choices(flag, separator, (char[256]){ 0 }, 256)
