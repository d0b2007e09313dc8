/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "output/columns.h"
#include "output/digits.h"
#include "output/json.h"
#include "output/text.h"
#include "util/escape.h"

#define TYPE_WIDTH 16

/* The type and line columns, escaped and padded once. */
struct label {
	struct label_key {
		u32 type;
		u32 frame;
	} key;
	char *text;
};

static const char *const kind_names[] = {
	[EVENT_BIRTH] = "birth",   [EVENT_DEATH] = "death", [EVENT_RESIZE] = "resize",
	[EVENT_BUFFER] = "buffer", [EVENT_ID] = "id",
};

static const char *const verdict_names[] = {
	[ID_FIRST] = "first",
	[ID_SHARED] = "shared",
	[ID_REUSE] = "reuse",
	[ID_COLLISION] = "collision",
};

void event_writer__init(struct event_writer *writer, FILE *out, const struct catalog *catalog,
			bool as_json)
{
	*writer =
		(struct event_writer){ .as_json = as_json, .labels = TABLE_OF(struct label, key) };
	jsonl__init(&writer->json, out, catalog);
}

void event_writer__clear(struct event_writer *writer)
{
	struct label *label;

	table__for_each(&writer->labels, label)
		free(label->text);
	table__clear(&writer->labels);
	jsonl__clear(&writer->json);
}

static struct phrase value_text(const struct event_value *value)
{
	size_t length = MIN(value->length, sizeof(value->data));
	struct phrase text = { "" };

	if (value->char_size) {
		utf8_from_code_points(text.text, sizeof(text.text), value->data,
				      length / value->char_size, value->char_size);
		return text;
	}
	for (const u8 *byte = value->data; byte < value->data + length; byte++)
		phrase__add(&text, *byte >= ' ' && *byte <= '~' && *byte != '\\' ? "%c" : "\\x%02x",
			    *byte);
	return text;
}

static void put_json_details(struct jsonl *json, const struct event_line *event)
{
	if (event->kind == EVENT_BIRTH) {
		jsonl__bool(json, "freelist", event->flags & FLAG_FREELIST_HIT);
	} else if (event->kind == EVENT_DEATH) {
		jsonl__bool(json, "inferred", event->flags & FLAG_INFERRED);
		jsonl__bool(json, "by_gc", event->flags & FLAG_BY_GC);
		jsonl__int_if(json, "lifetime_ns", event->lifetime_ns, (s64)event->lifetime_ns);
	} else if (event->kind == EVENT_RESIZE) {
		jsonl__int(json, "previous", (s64)event->previous);
	} else if (event->kind == EVENT_ID) {
		jsonl__word(json, "verdict", verdict_names[event->verdict]);
		jsonl__word(json, "shared_as", shared_label(event->flags));
	}
	if (event->value) {
		jsonl__string(json, "value", value_text(event->value).text);
		jsonl__bool(json, "value_cut", event->value->cut);
	}
}

static int write_json(struct jsonl *json, const struct event_line *event)
{
	jsonl__begin(json, kind_names[event->kind]);
	jsonl__real(json, "time", event->time);
	jsonl__int(json, "pid", event->pid);
	jsonl__int_if(json, "thread", event->thread, event->thread);
	jsonl__int(json, "address", (s64)event->object);
	jsonl__name(json, "type", event->type);
	jsonl__int_if(json, "size", event->size, (s64)event->size);
	put_json_details(json, event);
	jsonl__place(json, stack_site(json->catalog, event->stack));
	jsonl__stack(json, "stack", event->stack);
	return jsonl__end(json);
}

static char *make_label(const struct catalog *catalog, struct label_key key)
{
	const char *type = TERMINAL_TEXT(catalog__name(catalog, key.type));
	struct phrase place = format_place(catalog, catalog__frame(catalog, key.frame));
	char *text;

	if (asprintf(&text, "  %s%*s  %s", type, MAX(0, TYPE_WIDTH - display_width(type)), "",
		     key.frame ? TERMINAL_TEXT(place.text) : "-") < 0)
		return NULL;
	return text;
}

static void put_remark(FILE *out, const char *remark)
{
	fputs_unlocked("  ", out);
	fputs_unlocked(remark, out);
}

static void put_text_details(FILE *out, const struct event_line *event)
{
	if (event->kind == EVENT_BIRTH && event->flags & FLAG_FREELIST_HIT) {
		put_remark(out, "freelist");
	} else if (event->kind == EVENT_DEATH) {
		if (event->flags & FLAG_INFERRED)
			put_remark(out, "inferred");
		if (event->flags & FLAG_BY_GC)
			put_remark(out, "by the collector");
	} else if (event->kind == EVENT_RESIZE && event->previous != event->object) {
		put_remark(out, "was 0x");
		put_number(out, event->previous, 16, 0, ' ');
	} else if (event->kind == EVENT_ID) {
		put_remark(out, verdict_names[event->verdict]);
		if (shared_label(event->flags))
			put_remark(out, shared_label(event->flags));
	}
	if (event->value)
		fprintf(out, "  %s\"%s\"%s", event->value->char_size ? "" : "b",
			TERMINAL_TEXT(value_text(event->value).text), event->value->cut ? "…" : "");
}

static int write_text(struct event_writer *writer, const struct event_line *event)
{
	const struct catalog *catalog = writer->json.catalog;
	struct label_key key = { event->type, catalog__stack(catalog, event->stack).frame };
	struct label *label = table__get(&writer->labels, &key);
	const char *kind = kind_names[event->kind];
	FILE *out = writer->json.out;

	if (label && !label->text)
		label->text = make_label(catalog, key);
	if (!label || !label->text)
		return log_fail(-ENOMEM, "out of memory for the names of events");
	if (!writer->count)
		fprintf(out, "%10s %7s  %-6s  %-14s %7s  %-*s  LINE\n", "TIME", "PID", "EVENT",
			"ADDRESS", "SIZE", TYPE_WIDTH, "TYPE");
	put_six_decimals(out, event->time, 3);
	put_digits(out, event->pid, 8, ' ');
	put_remark(out, kind);
	fputs_unlocked(&"        0x"[strlen(kind)], out);
	put_number(out, event->object, 16, 12, '0');
	putc_unlocked(' ', out);
	if (event->size)
		put_digits(out, event->size, 7, ' ');
	else
		fputs_unlocked("      -", out);
	fputs_unlocked(label->text, out);
	put_text_details(out, event);
	putc_unlocked('\n', out);
	return 0;
}

int event_writer__write(struct event_writer *writer, const struct event_line *event)
{
	int err;

	if (event->kind >= ARRAY_SIZE(kind_names) || !kind_names[event->kind])
		return 0;
	err = writer->as_json ? write_json(&writer->json, event) : write_text(writer, event);
	writer->count++;
	return err;
}

int event_writer__summarise(struct event_writer *writer, const struct view *view)
{
	struct row sum = view__sum(view);
	struct jsonl *json = &writer->json;

	if (writer->as_json) {
		jsonl__begin(json, "summary");
		json_common_fields(json, view, TOPIC_OBJECTS);
		jsonl__int(json, "events", (s64)writer->count);
		jsonl__int(json, "born", (s64)sum.counts.born);
		jsonl__int(json, "died", (s64)sum.counts.died);
		jsonl__int(json, "alive", sum.alive);
		return jsonl__end(json);
	}
	if (writer->count)
		fputc('\n', json->out);
	text_heading(json->out, view);
	print_line(json->out, "%s shown; in all %s born, %s died, %s alive",
		   format_amount(writer->count, "event").text,
		   format_amount(sum.counts.born, "object").text,
		   format_exact((s64)sum.counts.died).text, format_exact(sum.alive).text);
	text_labelled(json->out, "Cost:", view__cost_detail(view).text);
	text_caveats(json->out, view, TOPIC_OBJECTS);
	return 0;
}
