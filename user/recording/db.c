// SPDX-License-Identifier: BSD-2-Clause
#include "recording/db.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#define LOCK_PATIENCE_MS 60000
#define MAX_VALUE_SIZE 65536

struct cached_statement {
	const char *sql;
	sqlite3_stmt *statement;
};

void db__check(struct db *db, int status)
{
	if (db->status || status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
		return;
	db->status = status;
	db->system_errno = (db->handle ? sqlite3_system_errno(db->handle) : 0) ?: errno;
}

/* A recording may come from anyone: its schema gets no way to run anything. */
static void distrust(sqlite3 *handle)
{
	sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_drop_modules(handle, NULL);
	sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, MAX_VALUE_SIZE);
}

void db__open(struct db *db, const char *path, int flags)
{
	char plain[PATH_MAX + 2];

	*db = (struct db){ .statements = TABLE_OF(struct cached_statement, sql) };
	/* To SQLite, ":memory:" and "file:x" are not file names. */
	snprintf(plain, sizeof(plain), "%s%s", path[0] == '/' ? "" : "./", path);
	db__check(db, sqlite3_open_v2(plain, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL));
	if (db->status)
		return;
	sqlite3_extended_result_codes(db->handle, 1);
	sqlite3_busy_timeout(db->handle, LOCK_PATIENCE_MS);
	distrust(db->handle);
}

void db__close(struct db *db)
{
	struct cached_statement *cached;

	table__for_each(&db->statements, cached)
		sqlite3_finalize(cached->statement);
	table__clear(&db->statements);
	sqlite3_close(db->handle);
	db->handle = NULL;
}

void db__exec(struct db *db, const char *script)
{
	if (!db->status)
		db__check(db, sqlite3_exec(db->handle, script, NULL, NULL, NULL));
}

sqlite3_stmt *db__bind(struct db *db, const char *sql, const s64 *values, int count)
{
	struct cached_statement *cached = db->status ? NULL : table__get(&db->statements, &sql);

	if (!cached)
		db__check(db, SQLITE_NOMEM);
	else if (!cached->statement)
		db__check(db, sqlite3_prepare_v2(db->handle, sql, -1, &cached->statement, NULL));
	if (!cached || db->status)
		return NULL;
	sqlite3_reset(cached->statement);
	for (int i = 0; i < count; i++)
		db__check(db, sqlite3_bind_int64(cached->statement, i + 1, values[i]));
	return cached->statement;
}

bool db__step(struct db *db, sqlite3_stmt *statement)
{
	int status;

	if (db->status)
		return false;
	status = sqlite3_step(statement);
	db__check(db, status);
	return status == SQLITE_ROW;
}

void db__step_with_text(struct db *db, sqlite3_stmt *statement, const char *text)
{
	if (db->status)
		return;
	db__check(db, sqlite3_bind_text(statement, sqlite3_bind_parameter_count(statement), text,
					-1, SQLITE_STATIC));
	db__step(db, statement);
}

s64 db__value(struct db *db, sqlite3_stmt *statement)
{
	s64 value = db__step(db, statement) ? sqlite3_column_int64(statement, 0) : 0;

	sqlite3_reset(statement);
	return value;
}
