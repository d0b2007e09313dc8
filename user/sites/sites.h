/* SPDX-License-Identifier: BSD-2-Clause */
/* Where to probe one CPython binary. Addresses are the file's own. */
#pragma once

#include "layout.h"
#include "site.h"
#include "target/binary.h"

struct site {
	u64 address; /* no two sites share one */
	struct site_meaning meaning;
};

/* How 3.12 and later reach the running thread's state. */
struct thread_state_slot {
	s64 offset;    /* from the thread pointer, in an executable */
	u64 tls_index; /* in a library: the module and offset pair that __tls_get_addr takes */
};

struct sites {
	struct site *list;
	size_t count;
	struct thread_state_slot thread_state;
	u64 id_event;	 /* the string "builtins.id" that id() passes to PySys_Audit */
	bool all_deaths; /* no death can get past the sites */
	u32 unexplained; /* references to the birth hook that could not be accounted for */
};

int sites__find(const struct binary *binary, const struct py_layout *layout, struct sites **sites);
void sites__free(struct sites *sites);
