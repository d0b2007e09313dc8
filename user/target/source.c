// SPDX-License-Identifier: BSD-2-Clause
#include "target/source.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "target/identity.h"
#include "target/procfs.h"
#include "util/capability.h"

#define MAX_FILE_SIZE (16 << 20)
#define CACHE_BYTES (16 << 20)
#define CACHE_FILES 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* One that could not be read has a name and no lines. */
struct source_file {
	char *name;
	char *text;
	u32 *line_starts;
	u32 line_count;
	size_t bytes;
};

struct source_reader {
	int root;
	struct identity owner;
	char *directory; /* the working directory as seen from that root; NULL if unknown */
	struct source_file files[CACHE_FILES];
	int file_count;
	size_t bytes;
};

static bool read_link(const struct process *process, const char *name, char path[PATH_MAX])
{
	ssize_t length = readlinkat(process__dir(process), name, path, PATH_MAX - 1);

	if (length > 0)
		path[length] = '\0';
	return length > 0;
}

/* After a chroot, both links start with the path of the new root. */
static char *working_directory(const struct process *process)
{
	char root[PATH_MAX], directory[PATH_MAX];
	size_t skip;

	if (!read_link(process, "root", root) || !read_link(process, "cwd", directory))
		return NULL;
	skip = strcmp(root, "/") ? strlen(root) : 0;
	return strncmp(directory, root, skip) ? NULL : strdup(directory + skip);
}

struct source_reader *source_reader__new(const struct process *process)
{
	struct source_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->root = -1;
	if (!identity__of_process(process__dir(process), &reader->owner))
		reader->root =
			openat(process__dir(process), "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	reader->directory = working_directory(process);
	return reader;
}

static void empty_cache(struct source_reader *reader)
{
	for (int i = 0; i < reader->file_count; i++) {
		free(reader->files[i].name);
		free(reader->files[i].text);
		free(reader->files[i].line_starts);
	}
	reader->file_count = 0;
	reader->bytes = 0;
}

void source_reader__free(struct source_reader *reader)
{
	if (!reader)
		return;
	empty_cache(reader);
	if (reader->root >= 0)
		close(reader->root);
	free(reader->directory);
	free(reader);
}

struct open_request {
	const struct source_reader *reader;
	const char *name;
};

static int open_requested(void *ctx)
{
	const struct open_request *request = ctx;
	const struct source_reader *reader = request->reader;
	const char *name = request->name;
	char path[PATH_MAX];

	if (name[0] == '/')
		return open_in_root(reader->root, name);
	if (!reader->directory ||
	    snprintf(path, sizeof(path), "%s/%s", reader->directory, name) >= (int)sizeof(path))
		return -1;
	return open_in_root(reader->root, path);
}

/* A process can give its code any file name, and must not get our rights to that file. */
static int open_source(const struct source_reader *reader, const char *name)
{
	struct open_request request = { reader, name };
	struct stat info;
	int fd;

	if (reader->owner.uid == geteuid() || !reader->owner.uid)
		return open_requested(&request);
	if (!geteuid() && have_capability(CAP_SETUID) && have_capability(CAP_SETGID))
		return identity__run(&reader->owner, open_requested, &request);
	/* We cannot act as that user, so the file's own mode must do. */
	fd = open_requested(&request);
	if (fd < 0 || (!fstat(fd, &info) && identity__may_read(&reader->owner, &info)))
		return fd;
	close(fd);
	return -1;
}

/* Files in /proc and /sys pass for regular ones, but show the host. */
static ssize_t read_source(int fd, char **text)
{
	struct statfs file_system;
	struct stat info;

	if (fstat(fd, &info) || info.st_size > MAX_FILE_SIZE || fstatfs(fd, &file_system) ||
	    file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC)
		return -1;
	*text = calloc(1, info.st_size + 1);
	return *text && info.st_size ? read(fd, *text, info.st_size) : -1;
}

/* Like Python's tokenizer, takes LF, CRLF and CR for line ends. */
static void split_lines(struct source_file *file, size_t size)
{
	char *text = file->text;
	size_t at = 0, most_lines = 1;

	for (size_t i = 0; i < size; i++)
		most_lines += text[i] == '\n' || text[i] == '\r';
	file->line_starts = calloc(most_lines, sizeof(u32));
	if (!file->line_starts)
		return;
	file->bytes = size + most_lines * sizeof(u32);
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		at = strlen(BYTE_ORDER_MARK);
	while (at < size) {
		file->line_starts[file->line_count++] = at;
		while (at < size && text[at] != '\n' && text[at] != '\r')
			at++;
		if (text[at] == '\r' && text[at + 1] == '\n')
			text[at++] = '\0';
		text[at++] = '\0';
	}
}

static const struct source_file *find_file(struct source_reader *reader, const char *name)
{
	struct source_file *file;
	ssize_t size;
	int fd;

	for (int i = 0; i < reader->file_count; i++)
		if (!strcmp(reader->files[i].name, name))
			return &reader->files[i];
	if (reader->file_count == CACHE_FILES || reader->bytes > CACHE_BYTES)
		empty_cache(reader);
	file = &reader->files[reader->file_count];
	*file = (struct source_file){ .name = strdup(name) };
	if (!file->name)
		return NULL;
	reader->file_count++;
	fd = open_source(reader, name);
	if (fd < 0)
		return file;
	size = read_source(fd, &file->text);
	close(fd);
	if (size > 0)
		split_lines(file, size);
	reader->bytes += file->bytes;
	return file;
}

const char *source_reader__line(struct source_reader *reader, const char *name, int line)
{
	const struct source_file *file = reader && line > 0 ? find_file(reader, name) : NULL;

	if (!file || (u32)line > file->line_count)
		return NULL;
	return file->text + file->line_starts[line - 1];
}
