/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPython inside a process. */
#pragma once

#include "python/layouts.h"
#include "target/binary.h"
#include "target/process.h"

struct interpreter {
	struct process *process; /* borrowed */
	struct binary *binary;	 /* the executable, or libpython */
	u64 bias;
	dev_t device;
	ino_t inode;
	char version[24]; /* "3.14.7t" */
	struct py_layout layout;
	struct py_shapes shapes;
	const struct py_opcodes *opcodes;
	bool debug;		/* built with Py_DEBUG */
	struct binary *program; /* the executable, if CPython is in a library */
	u64 program_bias;
};

/*
 * Finds CPython among the mapped files by its symbols. It needs no more than the mappings, so it
 * works before the process has run any of them. Silently -ENOENT if there is no CPython.
 */
int interpreter__find(struct process *process, struct interpreter **interpreter);
void interpreter__free(struct interpreter *interpreter);

/* Fails, and says so, if the process runs a program for another architecture. */
int refuse_foreign_program(pid_t pid);

/* Opens a process that the user named, and says so if it is not Python. */
int interpreter__open(pid_t pid, struct interpreter **interpreter);
/* Frees what interpreter__open() made, the process included. */
void interpreter__close(struct interpreter *interpreter);

/* The address in the process of an exported symbol, or 0. */
u64 interpreter__symbol(const struct interpreter *interpreter, const char *name);
