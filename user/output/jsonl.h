/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes JSON Lines as it goes, for records that are too many or too large to build as trees. */
#pragma once

#include <stdio.h>

#include "model/catalog.h"
#include "util/table.h"

struct jsonl {
	FILE *out;
	const struct catalog *catalog;
	struct table names; /* each escaped once */
	bool comma;
	int err;
};

void jsonl__init(struct jsonl *json, FILE *out, const struct catalog *catalog);
void jsonl__clear(struct jsonl *json);

void jsonl__begin(struct jsonl *json, const char *record);
int jsonl__end(struct jsonl *json);

/* A key is a literal that needs no escaping, or NULL inside an array. */
void jsonl__open_object(struct jsonl *json, const char *key);
void jsonl__close_object(struct jsonl *json);
void jsonl__open_array(struct jsonl *json, const char *key);
void jsonl__close_array(struct jsonl *json);

void jsonl__null(struct jsonl *json, const char *key);
void jsonl__bool(struct jsonl *json, const char *key, bool value);
void jsonl__int(struct jsonl *json, const char *key, s64 value);
void jsonl__int_if(struct jsonl *json, const char *key, bool known, s64 value);
/* With six decimals; null unless it is finite. */
void jsonl__real(struct jsonl *json, const char *key, double value);
/* A literal that needs no escaping, or NULL for null. */
void jsonl__word(struct jsonl *json, const char *key, const char *word);
/* Any bytes, or NULL for null. */
void jsonl__string(struct jsonl *json, const char *key, const char *text);
/* The empty name is null. */
void jsonl__name(struct jsonl *json, const char *key, u32 name);

/* "file", "line" and "function", in the object that is open. */
void jsonl__place(struct jsonl *json, struct frame frame);
/* An array of places, innermost first. */
void jsonl__stack(struct jsonl *json, const char *key, u32 stack);
