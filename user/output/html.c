// SPDX-License-Identifier: BSD-2-Clause
#include "output/html.h"

#include <errno.h>
#include <string.h>

#include "output/json.h"
#include "util/embed.h"

EMBED_TEXT(page_html, "user/output/page/page.html");
EMBED_TEXT(page_style, "user/output/page/page.css");
EMBED_TEXT(page_common, "user/output/page/common.js");
EMBED_TEXT(page_tree, "user/output/page/tree.js");
EMBED_TEXT(page_flame, "user/output/page/flame.js");
EMBED_TEXT(page_script, "user/output/page/page.js");

/* With no "<" in it, no name can end the script element that holds the data. */
static ssize_t write_without_tags(void *out, const char *text, size_t size)
{
	for (const char *at = text, *end = text + size; at < end;) {
		const char *tag = memchr(at, '<', end - at) ?: end;

		fwrite(at, 1, tag - at, out);
		if (tag < end)
			fputs("\\u003c", out);
		at = tag + (tag < end);
	}
	return (ssize_t)size;
}

static void put_catalog(struct jsonl *json, const struct catalog *catalog)
{
	jsonl__open_array(json, "names");
	for (u32 name = 0; name < catalog__name_count(catalog); name++)
		jsonl__string(json, NULL, catalog__name(catalog, name));
	jsonl__close_array(json);
	jsonl__open_array(json, "frames");
	for (u32 id = 0; id < catalog__frame_count(catalog); id++) {
		struct frame frame = catalog__frame(catalog, id);
		const char *path = catalog__name(catalog, frame.file);

		jsonl__int(json, NULL, frame.function);
		jsonl__int(json, NULL, frame.file);
		jsonl__int(json, NULL, frame.line);
		jsonl__int(json, NULL, frame.app);
		jsonl__int(json, NULL, short_path(path) != path && strchr(short_path(path), '/'));
	}
	jsonl__close_array(json);
	jsonl__open_array(json, "stacks");
	for (u32 id = 0; id < catalog__stack_count(catalog); id++) {
		struct stack stack = catalog__stack(catalog, id);

		jsonl__int(json, NULL, stack.frame);
		jsonl__int(json, NULL, id - stack.caller);
	}
	jsonl__close_array(json);
}

static void put_cells(struct jsonl *json, const struct view *view)
{
	static const struct {
		const char *name;
		enum sort_key key;
		u32 unknown;
	} measures[] = {
		{ "objects", SORT_BORN, 0 },
		{ "bytes", SORT_BYTES, UNKNOWN_BYTES },
		{ "alive", SORT_ALIVE, 0 },
		{ "alive bytes", SORT_ALIVE_BYTES, UNKNOWN_BYTES },
		{ "temporaries", SORT_TEMPORARY, 0 },
		{ "cyclic garbage", SORT_GC, UNKNOWN_GC },
	};
	const struct cell *cell;

	jsonl__open_array(json, "measures");
	for (size_t i = 0; i < ARRAY_SIZE(measures); i++)
		if (!(view->span->unknown & measures[i].unknown))
			jsonl__word(json, NULL, measures[i].name);
	jsonl__close_array(json);
	jsonl__open_array(json, "cells");
	table__for_each(&view->total->cells, cell) {
		struct row row = view__cell(view, cell);

		jsonl__int(json, NULL, cell->key.stack);
		jsonl__int(json, NULL, cell->key.type);
		for (size_t i = 0; i < ARRAY_SIZE(measures); i++)
			if (!(view->span->unknown & measures[i].unknown))
				jsonl__int(json, NULL, row__value(&row, measures[i].key));
	}
	jsonl__close_array(json);
}

static void put_timeline(struct jsonl *json, const struct timeline *timeline, u32 unknown)
{
	jsonl__open_array(json, "timeline");
	for (size_t i = timeline->first; i < timeline->count; i++) {
		const struct moment *moment = &timeline->moments[i];

		jsonl__open_object(json, NULL);
		jsonl__real(json, "start", (double)moment->start_ns / NS_PER_SECOND);
		jsonl__real(json, "seconds", (double)moment->duration_ns / NS_PER_SECOND);
		jsonl__int(json, "born", (s64)moment->born);
		jsonl__int_if(json, "bytes", !(unknown & UNKNOWN_BYTES), (s64)moment->bytes);
		jsonl__int_if(json, "alive_bytes", !(unknown & UNKNOWN_BYTES), moment->alive_bytes);
		jsonl__int_if(json, "pause_ns", !(unknown & UNKNOWN_GC), (s64)moment->pause_ns);
		jsonl__int_if(json, "rss", moment->rss, (s64)moment->rss);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}

static int put_data(FILE *out, const struct page *page)
{
	FILE *data = fopencookie(out, "w", (cookie_io_functions_t){ .write = write_without_tags });
	const struct view *view = page->view;
	struct jsonl json;
	int err;

	if (!data)
		return log_fail(-ENOMEM, "out of memory");
	jsonl__init(&json, data, view->catalog);
	jsonl__begin(&json, "page");
	json_common_fields(&json, view, TOPIC_OBJECTS | (view->span->ids.count ? TOPIC_IDS : 0));
	jsonl__string(&json, "subject", view__subject(view).text);
	jsonl__string(&json, "slowdown", view__cost(view).text);
	jsonl__string(&json, "note", page->note);
	put_timeline(&json, page->timeline, view->span->unknown);
	err = html_sections(&json, page);
	put_catalog(&json, view->catalog);
	put_cells(&json, view);
	err = jsonl__end(&json) ?: err;
	jsonl__clear(&json);
	fclose(data);
	return err;
}

/* Writes the template up to @mark, and returns what follows the mark. */
static const char *put_until(FILE *out, const char *template, const char *mark)
{
	const char *found = strstr(template, mark);

	fwrite(template, 1, found - template, out);
	return found + strlen(mark);
}

int html_report(FILE *out, const struct page *page)
{
	const char *rest = put_until(out, page_html, "/* style */");
	int err;

	fputs(page_style, out);
	rest = put_until(out, rest, "/* data */");
	err = put_data(out, page);
	rest = put_until(out, rest, "/* script */");
	fprintf(out, "%s%s%s%s%s", page_common, page_tree, page_flame, page_script, rest);
	return err;
}
