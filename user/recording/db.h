/* SPDX-License-Identifier: BSD-2-Clause */
/* An SQLite connection that remembers its first error, after which every call does nothing. */
#pragma once

#include <sqlite3.h>

#include "util/table.h"

struct db {
	sqlite3 *handle;
	int status; /* an extended result code */
	int system_errno;
	struct table statements;
};

void db__open(struct db *db, const char *path, int flags);
/* Keeps the status. */
void db__close(struct db *db);

void db__check(struct db *db, int status);
void db__exec(struct db *db, const char *script);

/* Binds @values to the first parameters. @sql must be a literal: its address is a cache key. */
sqlite3_stmt *db__bind(struct db *db, const char *sql, const s64 *values, int count);
/* True if there is a row. */
bool db__step(struct db *db, sqlite3_stmt *statement);
/* Runs a statement whose last parameter is a text. */
void db__step_with_text(struct db *db, sqlite3_stmt *statement, const char *text);
/* The first column of the first row, or 0. */
s64 db__value(struct db *db, sqlite3_stmt *statement);

#define DB_BIND(db, sql, ...)                                    \
	db__bind(db, sql, (const s64[]){ 0, ##__VA_ARGS__ } + 1, \
		 sizeof((const s64[]){ 0, ##__VA_ARGS__ }) / sizeof(s64) - 1)
#define DB_RUN(db, ...) db__step(db, DB_BIND(db, __VA_ARGS__))
#define DB_VALUE(db, ...) db__value(db, DB_BIND(db, __VA_ARGS__))
