// SPDX-License-Identifier: BSD-2-Clause
#include "python/interpreter.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/log.h"

#define PUBLISHED_SIZE 1024 /* more than any _Py_DebugOffsets; _PyRuntime is far larger */
#define GET_VERSION_SIZE 160
#define VERSION_TEXT_SIZE 16
#define RELEASE_CANDIDATE 0xc /* the first release level at which layouts are frozen */

struct version {
	unsigned long major;
	unsigned long minor;
	unsigned long micro;
	bool early; /* an alpha or a beta */
};

static bool parse_version(const struct binary *binary, u64 address, struct version *version)
{
	const char *bytes = binary__bytes(binary, address, VERSION_TEXT_SIZE);
	char text[VERSION_TEXT_SIZE + 1] = "";
	char *rest;

	if (!bytes || (bytes[0] != '2' && bytes[0] != '3') || bytes[1] != '.')
		return false;
	memcpy(text, bytes, VERSION_TEXT_SIZE);
	version->major = text[0] - '0';
	version->minor = strtoul(text + 2, &rest, 10);
	if (*rest != '.')
		return false;
	version->micro = strtoul(rest + 1, &rest, 10);
	version->early = *rest == 'a' || *rest == 'b';
	return version->minor < 256 && version->micro < 256;
}

/* Before 3.11 the version is only a string, whose address is an operand in Py_GetVersion(). */
static bool find_version_text(const struct binary *binary, struct version *version)
{
	u64 function = binary__symbol(binary, "Py_GetVersion");
	const u8 *code = binary__bytes(binary, function, GET_VERSION_SIZE);
	s32 operand;

	for (size_t at = 0; code && at + sizeof(operand) <= GET_VERSION_SIZE; at++) {
		memcpy(&operand, code + at, sizeof(operand));
		if (parse_version(binary, function + at + sizeof(operand) + operand, version) ||
		    parse_version(binary, operand, version))
			return true;
	}
	return false;
}

static const void *symbol_bytes(const struct binary *binary, const char *name, size_t size)
{
	u64 address = binary__symbol(binary, name);

	return address ? binary__bytes(binary, address, size) : NULL;
}

static bool read_version(const struct binary *binary, struct version *version)
{
	const u8 *hex = symbol_bytes(binary, "Py_Version", sizeof(u32));

	if (!hex)
		return find_version_text(binary, version);
	*version = (struct version){ hex[3], hex[2], hex[1], hex[0] >> 4 < RELEASE_CANDIDATE };
	return true;
}

static int refuse(const struct interpreter *interpreter, const char *what)
{
	return log_fail(
		-ENOTSUP,
		"process %d runs %s; objsnoop supports releases of CPython 3.%d to 3.%d on x86-64",
		process__pid(interpreter->process), what, OLDEST_MINOR, NEWEST_MINOR);
}

static int refuse_version(const struct interpreter *interpreter, const char *kind)
{
	char what[128];

	snprintf(what, sizeof(what), "%sCPython %s", kind, interpreter->version);
	return refuse(interpreter, what);
}

static int identify(struct interpreter *interpreter)
{
	const struct binary *binary = interpreter->binary;
	struct py_build build = { 0 };
	struct version version;
	int err;

	if (!read_version(binary, &version))
		return refuse(interpreter, "a Python that does not tell its version");
	snprintf(interpreter->version, sizeof(interpreter->version), "%lu.%lu.%lu", version.major,
		 version.minor, version.micro);
	if (version.major != 3)
		return refuse_version(interpreter, "");
	if (version.early)
		return refuse_version(interpreter, "an alpha or beta of ");
	/* Until 3.13 this option puts two more words in front of every object. */
	if (version.minor < 13 && binary__symbol(binary, "_Py_ForgetReference"))
		return refuse_version(interpreter, "a --with-trace-refs build of ");

	build.minor = (int)version.minor;
	build.micro = (int)version.micro;
	build.debug = binary__symbol(binary, "_Py_NegativeRefcount");
	build.published = symbol_bytes(binary, "_PyRuntime", PUBLISHED_SIZE);
	build.published_size = PUBLISHED_SIZE;
	if (!build.published && build.minor >= 13)
		return refuse_version(interpreter, "a modified build of ");
	err = layouts__get(&build, &interpreter->layout, &interpreter->shapes);
	if (err == -EPROTO)
		return refuse_version(interpreter, "a modified build of ");
	if (err && build.minor >= OLDEST_MINOR && build.minor <= NEWEST_MINOR)
		return log_fail(
			err,
			"process %d runs free-threaded CPython %s, whose layout objsnoop does not have; use a build with the GIL",
			process__pid(interpreter->process), interpreter->version);
	if (err)
		return refuse_version(interpreter, "");

	interpreter->debug = build.debug;
	interpreter->opcodes = layouts__opcodes(build.minor);
	if (interpreter->layout.free_threaded)
		interpreter->version[strlen(interpreter->version)] = 't';
	return 0;
}

/* NULL for x86-64, and for what is no ELF file. */
static const char *foreign_architecture(int fd)
{
	Elf32_Ehdr header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_machine == EM_X86_64)
		return header.e_ident[EI_CLASS] == ELFCLASS64 ? NULL : "an x32 program";
	return header.e_machine == EM_386 ? "a 32-bit x86 program"
					  : "a program for another processor";
}

/* Takes the mapped file as CPython if it is that, or as the program if it is the first. */
static void consider(struct interpreter *interpreter, const struct mapping *mapping,
		     const char **foreign, int *denied)
{
	int fd = process__open_mapped(interpreter->process, mapping);
	struct binary *binary;
	const char *architecture;

	if (fd < 0) {
		if (fd == -EPERM || fd == -EACCES || fd == -EMFILE || fd == -ENFILE)
			*denied = fd;
		return;
	}
	architecture = foreign_architecture(fd);
	if (architecture) {
		*foreign = architecture;
		close(fd);
		return;
	}
	if (binary__open(fd, &binary))
		return;
	if (binary__symbol(binary, "Py_GetVersion") && binary__symbol(binary, "PyType_Ready")) {
		interpreter->binary = binary;
		interpreter->bias = binary__bias(binary, mapping->start, mapping->offset);
		interpreter->device = mapping->device;
		interpreter->inode = mapping->inode;
	} else if (!interpreter->program) {
		interpreter->program = binary;
		interpreter->program_bias = binary__bias(binary, mapping->start, mapping->offset);
	} else {
		binary__close(binary);
	}
}

static int search(struct interpreter *interpreter, const char **foreign)
{
	struct mapping *mappings;
	int count = process__mappings(interpreter->process, &mappings);
	int denied = 0;

	if (count < 0)
		return count == -ENOENT ? -ESRCH : count;
	for (int i = 0; i < count && !interpreter->binary; i++)
		if (mappings[i].executable && mappings[i].inode)
			consider(interpreter, &mappings[i], foreign, &denied);
	mappings__free(mappings, count);
	if (interpreter->binary)
		return identify(interpreter);
	if (denied)
		return log_fail(denied, "cannot open the files that process %d has mapped; %s",
				process__pid(interpreter->process),
				denied == -EMFILE || denied == -ENFILE ? "raise `ulimit -Hn`"
								       : "run with sudo");
	return -ENOENT;
}

static int find(struct process *process, struct interpreter **out, bool named_by_user)
{
	struct interpreter *interpreter = calloc(1, sizeof(*interpreter));
	const char *foreign = NULL;
	int err;

	if (!interpreter)
		return log_fail(-ENOMEM, "out of memory");
	interpreter->process = process;
	err = search(interpreter, &foreign);
	if (err == -ENOENT && named_by_user && foreign)
		err = refuse(interpreter, foreign);
	else if (err == -ENOENT && named_by_user)
		log_fail(err,
			 "process %d (%s) is not running CPython; give the pid of a Python process",
			 process__pid(process), process__name(process));
	if (err) {
		interpreter__free(interpreter);
		return err;
	}
	*out = interpreter;
	return 0;
}

int interpreter__find(struct process *process, struct interpreter **interpreter)
{
	return find(process, interpreter, false);
}

int refuse_foreign_program(pid_t pid)
{
	struct interpreter interpreter = { 0 };
	const char *foreign = NULL;
	int fd, err = 0;

	if (process__try_open(pid, &interpreter.process))
		return 0;
	fd = openat(process__dir(interpreter.process), "exe", O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		foreign = foreign_architecture(fd);
		close(fd);
	}
	if (foreign)
		err = refuse(&interpreter, foreign);
	process__close(interpreter.process);
	return err;
}

void interpreter__free(struct interpreter *interpreter)
{
	if (!interpreter)
		return;
	binary__close(interpreter->binary);
	binary__close(interpreter->program);
	free(interpreter);
}

int interpreter__open(pid_t pid, struct interpreter **interpreter)
{
	struct process *process;
	int err = process__open(pid, &process);

	if (err)
		return err;
	err = find(process, interpreter, true);
	if (err)
		process__close(process);
	return err;
}

void interpreter__close(struct interpreter *interpreter)
{
	struct process *process = interpreter ? interpreter->process : NULL;

	interpreter__free(interpreter);
	process__close(process);
}

u64 interpreter__symbol(const struct interpreter *interpreter, const char *name)
{
	u64 address = binary__symbol(interpreter->binary, name);
	u64 copy = interpreter->program ? binary__symbol(interpreter->program, name) : 0;

	if (!address)
		return 0;
	/* A program that embeds libpython gets its own copy of each variable that it names. */
	return copy ? copy + interpreter->program_bias : address + interpreter->bias;
}
