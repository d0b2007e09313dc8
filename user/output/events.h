/* SPDX-License-Identifier: BSD-2-Clause */
/* The event stream of `objsnoop trace`, as text or JSON Lines. */
#pragma once

#include "output/jsonl.h"
#include "output/view.h"

struct event_line {
	enum event_kind kind; /* a birth, death, resize, buffer or id() call */
	u32 flags;
	u32 verdict;
	u32 pid;
	u32 thread;
	u32 type;
	u32 stack;
	u64 object;
	u64 previous; /* the address before a resize */
	u64 size;     /* 0 if unknown */
	u64 lifetime_ns;
	double time;
	const struct event_value *value; /* or NULL */
};

struct event_writer {
	struct jsonl json;
	bool as_json;
	struct table labels;
	u64 count;
};

void event_writer__init(struct event_writer *writer, FILE *out, const struct catalog *catalog,
			bool as_json);
void event_writer__clear(struct event_writer *writer);

int event_writer__write(struct event_writer *writer, const struct event_line *event);
int event_writer__summarise(struct event_writer *writer, const struct view *view);
