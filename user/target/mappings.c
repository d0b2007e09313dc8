// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "target/process.h"
#include "target/procfs.h"

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static int parse_mapping(char *line, struct mapping *mapping)
{
	unsigned int major, minor;

	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < sizeof(" rwxp 0 0:0 0"))
		return -EPROTO;
	mapping->readable = line[1] == 'r';
	mapping->writable = line[2] == 'w';
	mapping->executable = line[3] == 'x';
	mapping->shared = line[4] == 's';
	mapping->offset = strtoull(line + 5, &line, 16);
	major = strtoul(line, &line, 16);
	minor = strtoul(line + 1, &line, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	mapping->path = strndup(line, strcspn(line, "\n"));
	return mapping->path ? 0 : -ENOMEM;
}

static int grow(struct mapping **mappings, int *capacity)
{
	int larger = *capacity ? 2 * *capacity : 128;
	struct mapping *grown = reallocarray(*mappings, larger, sizeof(*grown));

	if (!grown)
		return -ENOMEM;
	*mappings = grown;
	*capacity = larger;
	return 0;
}

int process__mappings(const struct process *process, struct mapping **out)
{
	int fd = openat(process__dir(process), "maps", O_RDONLY | O_CLOEXEC);
	int count = 0, capacity = 0, err = 0;
	struct mapping *mappings = NULL;
	size_t line_size = 0;
	char *line = NULL;
	FILE *file;

	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	file = fdopen(fd, "r");
	if (!file) {
		close(fd);
		return -ENOMEM;
	}
	while (!err && getline(&line, &line_size, file) > 0) {
		if (count == capacity)
			err = grow(&mappings, &capacity);
		if (!err)
			err = parse_mapping(line, &mappings[count]);
		if (!err)
			count++;
	}
	free(line);
	fclose(file);
	if (!err && !process__alive(process))
		err = -ESRCH;
	if (err) {
		mappings__free(mappings, count);
		return err;
	}
	*out = mappings;
	return count;
}

void mappings__free(struct mapping *mappings, int count)
{
	for (int i = 0; i < count; i++)
		free(mappings[i].path);
	free(mappings);
}

static int open_link(const struct process *process, const char *name)
{
	int fd = openat(process__dir(process), name, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : reopen_regular(fd);
}

static int open_by_path(const struct process *process, const char *path)
{
	int root = openat(process__dir(process), "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd;

	if (root < 0)
		return -errno;
	fd = open_in_root(root, path);
	close(root);
	return fd;
}

/* Devices are not compared: on overlayfs and btrfs, stat and the maps file give different ones. */
static int keep_if_mapped(int fd, const struct mapping *mapping)
{
	struct stat info;

	if (fd < 0 || (fstat(fd, &info) == 0 && info.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -ESTALE;
}

int process__open_mapped(const struct process *process, const struct mapping *mapping)
{
	char name[64];
	int err, fd;

	snprintf(name, sizeof(name), "map_files/%llx-%llx", mapping->start, mapping->end);
	err = open_link(process, name);
	if (err >= 0 || err == -EINVAL)
		return err;
	/* map_files needs CAP_CHECKPOINT_RESTORE, which only a deleted library makes essential. */
	fd = keep_if_mapped(open_by_path(process, mapping->path), mapping);
	if (fd < 0)
		fd = keep_if_mapped(open_link(process, "exe"), mapping);
	return fd < 0 ? err : fd;
}

bool process__uses_musl(const struct process *process)
{
	struct mapping *mappings = NULL;
	int count = process__mappings(process, &mappings);
	bool musl = false;

	if (!mappings)
		return false;
	for (int i = 0; i < count; i++)
		musl |= mappings[i].executable && strstr(mappings[i].path, "musl") &&
			!strstr(mappings[i].path, "python");
	mappings__free(mappings, count);
	return musl;
}
