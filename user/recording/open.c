// SPDX-License-Identifier: BSD-2-Clause
/* Opens a file that may or may not be a recording, and names what is wrong with it. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recording/format.h"
#include "util/log.h"

#define SQLITE_MAGIC "SQLite format 3"
#define JOURNAL_SUFFIX "-journal"

/* The start of every SQLite file. Numbers are big-endian. */
struct header {
	char magic[16];
	u16 page_size;
	u8 unused[10];
	u32 page_count;
	u8 unused_too[28];
	u32 user_version;
	u32 vacuum;
	u32 application_id;
};

static int refuse_foreign(const char *path, const struct header *header)
{
	const char *what = "";

	if (!memcmp(header->magic, SQLITE_MAGIC, sizeof(header->magic)))
		what = " but another program's SQLite database";
	else if (!memcmp(header->magic, "\x1f\x8b", 2))
		what = " but gzip data, such as a pprof profile";
	else if (header->magic[0] == '<' || header->magic[0] == '{')
		what = header->magic[0] == '<' ? " but an HTML page" : " but JSON";
	return log_fail(-EINVAL,
			"%s is not a recording%s; make one with objsnoop record -o FILE.db", path,
			what);
}

static int check_header(const char *path, int fd, struct header *header, off_t *size)
{
	struct stat file;
	ssize_t length;

	if (fstat(fd, &file) || !S_ISREG(file.st_mode))
		return log_fail(-EINVAL, "%s is not a regular file; name a recording", path);
	*size = file.st_size;
	length = read(fd, header, sizeof(*header));
	if (length < 0)
		return log_fail(-errno, "cannot read %s: %s", path, strerror(errno));
	if (!length)
		return log_fail(-EINVAL, "%s is empty: not one interval was recorded in it", path);
	if (memcmp(header->magic, SQLITE_MAGIC, length < 16 ? length : 16))
		return refuse_foreign(path, header);
	if (length < (ssize_t)sizeof(*header))
		return log_fail(-EINVAL, "%s is truncated to %zd bytes; copy it again", path,
				length);
	if (be32toh(header->application_id) != APPLICATION_ID)
		return refuse_foreign(path, header);
	if (be32toh(header->user_version) > FORMAT_VERSION)
		return log_fail(-EINVAL,
				"%s is from a newer objsnoop: it has format %u and this one reads "
				"up to %d; upgrade objsnoop",
				path, be32toh(header->user_version), FORMAT_VERSION);
	return 0;
}

static int copy_file(const char *from, const char *to)
{
	int in = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t copied = in < 0 || out < 0 ? -1 : 1;
	int err;

	while (copied > 0)
		copied = sendfile(out, in, NULL, INT_MAX);
	err = copied ? -errno : 0;
	if (in >= 0)
		close(in);
	if (out >= 0)
		close(out);
	return err;
}

static void begin_reading(struct db *db, const char *path, int flags)
{
	db__open(db, path, flags);
	db__exec(db, "PRAGMA cell_size_check = ON; BEGIN; SELECT count(*) FROM recording");
}

/*
 * The writer was killed during a commit, which its journal undoes. That takes writing, so it is
 * done on a private copy: a report changes no file, and needs no right to.
 */
static int open_rolled_back(struct db *db, const char *path)
{
	char directory[PATH_MAX - 32], copy[PATH_MAX], copy_journal[PATH_MAX], journal[PATH_MAX];
	int err;

	snprintf(journal, sizeof(journal), "%s" JOURNAL_SUFFIX,
		 sqlite3_db_filename(db->handle, "main"));
	db__close(db);
	snprintf(directory, sizeof(directory), "%s/objsnoop-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	err = mkdtemp(directory) ? 0 : -errno;
	if (!err) {
		snprintf(copy, sizeof(copy), "%s/copy", directory);
		snprintf(copy_journal, sizeof(copy_journal), "%s/copy" JOURNAL_SUFFIX, directory);
		err = copy_file(path, copy) ?: copy_file(journal, copy_journal);
		if (!err)
			begin_reading(db, copy, SQLITE_OPEN_READWRITE);
		unlink(copy);
		unlink(copy_journal);
		rmdir(directory);
	}
	if (err)
		return log_fail(err,
				"%s was cut off during a write, and copying it and its journal to "
				"repair them failed: %s; set TMPDIR to a directory with room",
				path, strerror(-err));
	return 0;
}

int explain_read_error(const struct db *db, const char *path)
{
	switch (db->status & 0xff) {
	case SQLITE_NOMEM:
		return log_fail(-ENOMEM, "out of memory while reading %s", path);
	case SQLITE_BUSY:
		return log_fail(-EBUSY, "another program keeps %s locked; try again later", path);
	case SQLITE_CANTOPEN:
	case SQLITE_IOERR:
	case SQLITE_READONLY:
		return log_fail(-EIO, "cannot read %s: %s", path, sqlite3_errstr(db->status));
	default:
		return log_fail(
			-EINVAL,
			"%s is damaged or was edited; copy it again, and its " JOURNAL_SUFFIX
			" file too if it has one",
			path);
	}
}

int open_recording(struct db *db, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct header header = { 0 };
	long long whole;
	off_t size = 0;
	int err;

	if (fd < 0)
		return log_fail(-errno, "cannot open %s: %s%s", path, strerror(errno),
				errno == EACCES ? "; a recording is readable by its owner only"
						: "");
	err = check_header(path, fd, &header, &size);
	close(fd);
	if (err)
		return err;
	begin_reading(db, path, SQLITE_OPEN_READONLY);
	if (db->status == SQLITE_READONLY_ROLLBACK) {
		err = open_rolled_back(db, path);
		return err || !db->status ? err : explain_read_error(db, path);
	}
	/* SQLite reads the missing part of a last page as zeros. A commit adds whole pages. */
	whole = (long long)be32toh(header.page_count) * be16toh(header.page_size);
	if (size < whole && (db->status || size % be16toh(header.page_size)))
		return log_fail(-EINVAL,
				"%s is truncated: it has %lld of %lld bytes; copy it again", path,
				(long long)size, whole);
	return db->status ? explain_read_error(db, path) : 0;
}
