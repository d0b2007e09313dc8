/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/jsonl.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output/digits.h"
#include "util/escape.h"
#include "util/log.h"

struct quoted_name {
	u32 name;
	char *text;
};

void jsonl__init(struct jsonl *json, FILE *out, const struct catalog *catalog)
{
	*json = (struct jsonl){
		.out = out,
		.catalog = catalog,
		.names = TABLE_OF(struct quoted_name, name),
	};
}

void jsonl__clear(struct jsonl *json)
{
	struct quoted_name *quoted;

	table__for_each(&json->names, quoted)
		free(quoted->text);
	table__clear(&json->names);
}

static void put_quoted(struct jsonl *json, const char *word)
{
	putc_unlocked('"', json->out);
	while (*word)
		putc_unlocked(*word++, json->out);
	putc_unlocked('"', json->out);
}

static void start_value(struct jsonl *json, const char *key)
{
	if (json->comma)
		putc_unlocked(',', json->out);
	json->comma = true;
	if (key) {
		put_quoted(json, key);
		putc_unlocked(':', json->out);
	}
}

static void put_value(struct jsonl *json, const char *key, const char *value)
{
	start_value(json, key);
	fputs_unlocked(value, json->out);
}

static void open_container(struct jsonl *json, const char *key, char bracket)
{
	start_value(json, key);
	putc_unlocked(bracket, json->out);
	json->comma = false;
}

static void close_container(struct jsonl *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->comma = true;
}

void jsonl__open_object(struct jsonl *json, const char *key)
{
	open_container(json, key, '{');
}

void jsonl__close_object(struct jsonl *json)
{
	close_container(json, '}');
}

void jsonl__open_array(struct jsonl *json, const char *key)
{
	open_container(json, key, '[');
}

void jsonl__close_array(struct jsonl *json)
{
	close_container(json, ']');
}

void jsonl__begin(struct jsonl *json, const char *record)
{
	json->comma = false;
	jsonl__open_object(json, NULL);
	jsonl__word(json, "record", record);
}

int jsonl__end(struct jsonl *json)
{
	int err = json->err;

	jsonl__close_object(json);
	putc_unlocked('\n', json->out);
	json->err = 0;
	return err ? log_fail(err, "out of memory: names are missing from the JSON") : 0;
}

void jsonl__null(struct jsonl *json, const char *key)
{
	put_value(json, key, "null");
}

void jsonl__bool(struct jsonl *json, const char *key, bool value)
{
	put_value(json, key, value ? "true" : "false");
}

void jsonl__int(struct jsonl *json, const char *key, s64 value)
{
	start_value(json, key);
	if (value < 0)
		putc_unlocked('-', json->out);
	put_digits(json->out, value < 0 ? -(u64)value : (u64)value, 0, ' ');
}

void jsonl__int_if(struct jsonl *json, const char *key, bool known, s64 value)
{
	if (known)
		jsonl__int(json, key, value);
	else
		jsonl__null(json, key);
}

void jsonl__real(struct jsonl *json, const char *key, double value)
{
	if (!isfinite(value)) {
		jsonl__null(json, key);
		return;
	}
	start_value(json, key);
	put_six_decimals(json->out, value, 0);
}

void jsonl__word(struct jsonl *json, const char *key, const char *word)
{
	if (!word) {
		jsonl__null(json, key);
		return;
	}
	start_value(json, key);
	put_quoted(json, word);
}

/* All ASCII, so that the JSON is harmless on a terminal too. NULL when memory runs out. */
static char *quote(const char *text)
{
	size_t size = 4 * strlen(text) + 1;
	char *valid = malloc(size);
	json_t *string = valid ? json_string(escape_invalid(valid, size, text)) : NULL;
	char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	json_decref(string);
	free(valid);
	return quoted;
}

static void put_string(struct jsonl *json, const char *key, const char *quoted)
{
	if (!quoted)
		json->err = -ENOMEM;
	put_value(json, key, quoted ?: "null");
}

void jsonl__string(struct jsonl *json, const char *key, const char *text)
{
	char *quoted = text ? quote(text) : NULL;

	put_string(json, key, text ? quoted : "null");
	free(quoted);
}

void jsonl__name(struct jsonl *json, const char *key, u32 name)
{
	struct quoted_name *quoted;

	if (!name) {
		jsonl__null(json, key);
		return;
	}
	quoted = table__get(&json->names, &name);
	if (quoted && !quoted->text)
		quoted->text = quote(catalog__name(json->catalog, name));
	put_string(json, key, quoted ? quoted->text : NULL);
}

void jsonl__place(struct jsonl *json, struct frame frame)
{
	jsonl__name(json, "file", frame.file);
	jsonl__int_if(json, "line", frame.file && frame.line >= 0, frame.line);
	jsonl__name(json, "function", frame.function);
}

void jsonl__stack(struct jsonl *json, const char *key, u32 stack)
{
	jsonl__open_array(json, key);
	while (stack) {
		struct stack top = catalog__stack(json->catalog, stack);

		jsonl__open_object(json, NULL);
		jsonl__place(json, catalog__frame(json->catalog, top.frame));
		jsonl__close_object(json);
		stack = top.caller;
	}
	jsonl__close_array(json);
}
