-- SPDX-License-Identifier: BSD-2-Clause
-- Format 1. docs/recording.md explains it; a change here needs a new FORMAT_VERSION.
CREATE TABLE recording (
	mode TEXT NOT NULL, started_ns INTEGER NOT NULL, finished INTEGER NOT NULL);

CREATE TABLE names (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE frames (
	id INTEGER PRIMARY KEY, file INTEGER, function INTEGER, line INTEGER, first_line INTEGER,
	app INTEGER);
CREATE TABLE stacks (id INTEGER PRIMARY KEY, frame INTEGER, caller INTEGER);

CREATE TABLE intervals (
	id INTEGER PRIMARY KEY, start_ns INTEGER, duration_ns INTEGER, unknown INTEGER,
	row_count INTEGER);
CREATE TABLE counts (
	interval INTEGER, stack INTEGER, type INTEGER,
	born INTEGER, died INTEGER, temporary INTEGER, freed_by_gc INTEGER, bytes INTEGER,
	freed_bytes INTEGER, freelist_births INTEGER, freelist_hits INTEGER, samples INTEGER,
	born_error INTEGER, bytes_error INTEGER, lifetimes BLOB,
	PRIMARY KEY (interval, stack, type)) WITHOUT ROWID;
CREATE TABLE process_counts (
	interval INTEGER, pid INTEGER,
	born INTEGER, died INTEGER, temporary INTEGER, freed_by_gc INTEGER, bytes INTEGER,
	freed_bytes INTEGER, freelist_births INTEGER, freelist_hits INTEGER, samples INTEGER,
	born_error INTEGER, bytes_error INTEGER, lifetimes BLOB,
	PRIMARY KEY (interval, pid)) WITHOUT ROWID;
CREATE TABLE ids (
	interval INTEGER, verdict INTEGER, flags INTEGER, stack INTEGER, type INTEGER,
	before_stack INTEGER, before_type INTEGER, died_stack INTEGER, stale_stack INTEGER,
	calls INTEGER, pid INTEGER, id INTEGER, holder INTEGER,
	PRIMARY KEY (interval, verdict, flags, stack, type, before_stack, before_type, died_stack,
		stale_stack)) WITHOUT ROWID;
CREATE TABLE processes (
	interval INTEGER, pid INTEGER, name INTEGER, version INTEGER, running INTEGER,
	waiting INTEGER, rss INTEGER, cpu_ns INTEGER, probe_ns INTEGER, gate_ns INTEGER,
	PRIMARY KEY (interval, pid)) WITHOUT ROWID;
CREATE TABLE losses (
	interval INTEGER, pid INTEGER, count INTEGER, cause TEXT,
	PRIMARY KEY (interval, pid, cause)) WITHOUT ROWID;
CREATE TABLE collections (
	interval INTEGER, pid INTEGER, generation INTEGER, count INTEGER, pause_ns INTEGER,
	longest_ns INTEGER,
	PRIMARY KEY (interval, pid, generation)) WITHOUT ROWID;
CREATE TABLE holders (
	stack INTEGER, type INTEGER, path INTEGER, pid INTEGER, example INTEGER,
	PRIMARY KEY (stack, type)) WITHOUT ROWID;

CREATE TABLE moments (
	id INTEGER PRIMARY KEY, start_ns INTEGER, duration_ns INTEGER, born INTEGER, died INTEGER,
	bytes INTEGER, alive_bytes INTEGER, cpu_ns INTEGER, pause_ns INTEGER, rss INTEGER,
	running INTEGER);
CREATE TABLE survivors (
	moment INTEGER, stack INTEGER, type INTEGER, pid INTEGER, objects INTEGER, bytes INTEGER,
	PRIMARY KEY (moment, stack, type, pid)) WITHOUT ROWID;

CREATE VIEW lines AS
SELECT stacks.id AS stack, caller, file.text AS file, line, function.text AS function, app
FROM stacks
JOIN frames ON frames.id = stacks.frame
JOIN names AS file ON file.id = frames.file
JOIN names AS function ON function.id = frames.function;
