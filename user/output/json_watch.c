// SPDX-License-Identifier: BSD-2-Clause
#include "output/json.h"
#include "output/watch.h"

static void put_native(struct jsonl *json, const char *key, const struct native_site *site)
{
	if (!site->offset) {
		jsonl__null(json, key);
		return;
	}
	jsonl__open_object(json, key);
	jsonl__name(json, "function", site->function);
	jsonl__name(json, "library", site->library);
	jsonl__int(json, "offset", (s64)site->offset);
	jsonl__name(json, "file", site->file);
	jsonl__int_if(json, "line", site->file, site->line);
	jsonl__close_object(json);
}

static void put_frame(struct jsonl *json, const char *key, u32 frame)
{
	if (!frame) {
		jsonl__null(json, key);
		return;
	}
	jsonl__open_object(json, key);
	jsonl__place(json, catalog__frame(json->catalog, frame));
	jsonl__close_object(json);
}

static void put_cause(struct jsonl *json, const struct refcount_change *change)
{
	u32 app = catalog__app_frame(json->catalog, change->stack, NULL);

	jsonl__place(json, stack_site(json->catalog, change->stack));
	put_frame(json, "app", catalog__frame(json->catalog, app).app ? app : 0);
	jsonl__word(json, "operation", reason_text(change->reason));
	jsonl__word(json, "opcode", change->opcode);
	put_native(json, "native", &change->writer);
	put_native(json, "extension", &change->extension);
}

static void put_object(struct jsonl *json, const struct watch_outcome *outcome)
{
	jsonl__int(json, "address", (s64)outcome->address);
	jsonl__name(json, "type", outcome->type);
	jsonl__name(json, "value", outcome->preview);
	jsonl__int(json, "pid", outcome->pid);
	jsonl__bool(json, "from_birth", outcome->from_birth);
}

int json_watch_begin(struct jsonl *json, const struct watch_outcome *outcome)
{
	jsonl__begin(json, "watching");
	put_object(json, outcome);
	jsonl__int(json, "refcount", outcome->first_refcount);
	return jsonl__end(json);
}

int json_watch_change(struct jsonl *json, const struct refcount_change *change)
{
	jsonl__begin(json, "refcount");
	jsonl__real(json, "time", change->time);
	jsonl__int(json, "refcount", change->refcount);
	jsonl__int(json, "delta", change->delta);
	jsonl__int(json, "thread", change->thread);
	put_cause(json, change);
	return jsonl__end(json);
}

static void put_line(struct jsonl *json, const struct balance_line *line)
{
	jsonl__open_object(json, NULL);
	put_cause(json, balance_line__example(line));
	jsonl__int(json, "increments", (s64)line->increments);
	jsonl__int(json, "decrements", (s64)line->decrements);
	jsonl__int(json, "net", balance_line__net(line));
	jsonl__int(json, "kept", (s64)line->kept);
	jsonl__bool(json, "tied", line->tied);
	jsonl__close_object(json);
}

int json_watch_summary(struct jsonl *json, const struct view *view,
		       const struct watch_outcome *outcome, const struct balance_line *lines)
{
	static const char *const ends[] = {
		[WATCH_STOPPED] = "stopped", [WATCH_OVER_BUDGET] = "overhead",
		[WATCH_EXITED] = "exited",   [WATCH_DIED] = "died",
		[WATCH_RESIZED] = "resized", [WATCH_IMMORTAL] = "immortal",
	};
	const struct balance *balance = &outcome->balance;
	bool counted = outcome->end != WATCH_IMMORTAL;

	jsonl__begin(json, "summary");
	json_common_fields(json, view, 0);
	put_object(json, outcome);
	jsonl__word(json, "end", ends[outcome->end]);
	jsonl__bool(json, "freed_by_gc", outcome->end == WATCH_DIED && outcome->by_gc);
	jsonl__int_if(json, "first_refcount", counted || outcome->last.delta,
		      outcome->first_refcount);
	jsonl__int_if(json, "refcount", counted, outcome->refcount);
	jsonl__int(json, "increments", (s64)balance->increments);
	jsonl__int(json, "decrements", (s64)balance->decrements);
	jsonl__open_array(json, "lines");
	for (u32 i = 0; i < balance->lines.count && (!view->rows || i < (u32)view->rows); i++)
		put_line(json, &lines[i]);
	jsonl__close_array(json);
	return jsonl__end(json);
}
