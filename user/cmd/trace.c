/* SPDX-License-Identifier: BSD-2-Clause */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "cmd/run.h"
#include "model/names.h"
#include "output/events.h"

#define OUTPUT_BUFFER (256 * 1024)

struct name_choice {
	u32 name;
	bool checked;
	bool chosen;
};

/* The names that the patterns of one flag choose. */
struct name_filter {
	const struct string_list *patterns;
	bool (*matches)(const char *pattern, const char *name);
	struct table choices;
	bool ever_chose;
};

struct followed {
	struct followed_key {
		u64 pid;
		u64 object;
	} key;
};

struct trace {
	struct session *session;
	const struct catalog *catalog;
	FILE *out;
	struct event_writer writer;
	struct name_filter types;
	struct name_filter files;
	struct table followed; /* born in a chosen file, so shown wherever they die */
};

static bool file_matches(const char *pattern, const char *file)
{
	return line_matches(pattern, file, -1);
}

static struct name_filter name_filter_of(const struct string_list *patterns,
					 bool (*matches)(const char *, const char *))
{
	return (struct name_filter){
		.patterns = patterns,
		.matches = matches,
		.choices = TABLE_OF(struct name_choice, name),
	};
}

static bool chooses(struct name_filter *filter, const struct catalog *catalog, u32 name)
{
	struct name_choice uncached = { 0 };
	struct name_choice *choice;

	if (!filter->patterns->count)
		return true;
	choice = table__get(&filter->choices, &name) ?: &uncached;
	for (int i = 0; !choice->checked && i < filter->patterns->count; i++)
		choice->chosen |=
			filter->matches(filter->patterns->items[i], catalog__name(catalog, name));
	choice->checked = true;
	filter->ever_chose |= choice->chosen;
	return choice->chosen;
}

static bool stop_following(struct trace *trace, u32 pid, u64 object)
{
	struct followed *followed =
		table__find(&trace->followed, &(struct followed_key){ pid, object });

	if (followed)
		table__remove(&trace->followed, followed);
	return followed;
}

/* Returns whether --file lets the event through, or a negative errno. */
static int passes_files(struct trace *trace, const struct event_line *line)
{
	u32 file = stack_site(trace->catalog, line->stack).file;
	bool here = chooses(&trace->files, trace->catalog, file);
	bool follow = here;

	if (!trace->files.patterns->count || line->kind == EVENT_ID)
		return here;
	if (line->kind == EVENT_DEATH)
		return stop_following(trace, line->pid, line->object) || here;
	if (line->kind == EVENT_RESIZE)
		follow = stop_following(trace, line->pid, line->previous);
	if (follow &&
	    !table__get(&trace->followed, &(struct followed_key){ line->pid, line->object }))
		return log_fail(-ENOMEM, "out of memory for the objects that --file follows");
	return follow || here;
}

static struct event_line line_of(const struct traced_event *event)
{
	bool own = event->raw && event->raw->kind == event->kind;

	return (struct event_line){
		.kind = event->kind,
		.flags = event->flags,
		.verdict = own ? event->raw->verdict : ID_FIRST,
		.pid = event->pid,
		.thread = own && !(event->flags & FLAG_INFERRED) ? event->raw->thread : 0,
		.type = event->type,
		.stack = event->stack,
		.object = event->object,
		.previous = own ? event->raw->other : event->object,
		.size = event->size,
		.lifetime_ns = event->lifetime_ns,
		.time = event->time,
		.value =
			own && event->raw->flags & FLAG_VALUE && event->raw->object == event->object
				? event__value(event->raw)
				: NULL,
	};
}

static int on_event(void *ctx, const struct traced_event *event)
{
	struct trace *trace = ctx;
	struct event_line line;
	int passes;

	if (!chooses(&trace->types, trace->catalog, event->type))
		return 0;
	if (ferror_unlocked(trace->out)) {
		session__stop(trace->session);
		return 0;
	}
	line = line_of(event);
	passes = passes_files(trace, &line);
	return passes > 0 ? event_writer__write(&trace->writer, &line) : passes;
}

static int on_idle(void *ctx)
{
	struct trace *trace = ctx;

	run_flush(trace->out, trace->session);
	return 0;
}

static void explain_silence(const struct trace *trace)
{
	if (trace->types.patterns->count && !trace->types.ever_chose)
		log_note("no object matched --type; `objsnoop top --by type` lists the names");
	else if (trace->files.patterns->count && !trace->files.ever_chose)
		log_note("no event matched --file; `objsnoop top --by line` lists the files");
}

static int stream(struct trace *trace, const struct options *options)
{
	struct view view = run_view(options, trace->session);
	int err;

	trace->catalog = view.catalog;
	event_writer__init(&trace->writer, trace->out, view.catalog, options->json);
	err = session__run(trace->session);
	if (session__started(trace->session)) {
		err = event_writer__summarise(&trace->writer, &view) ?: err;
		explain_silence(trace);
	}
	event_writer__clear(&trace->writer);
	table__clear(&trace->types.choices);
	table__clear(&trace->files.choices);
	table__clear(&trace->followed);
	return err;
}

int cmd_trace(const struct options *options)
{
	static char buffer[OUTPUT_BUFFER];
	struct session_config config = run_config(options, MODE_EXACT);
	struct trace trace = {
		.out = run_open_outlet(options, &trace.session),
		.types = name_filter_of(&options->types, type_matches),
		.files = name_filter_of(&options->files, file_matches),
		.followed = TABLE_OF(struct followed, key),
	};
	struct session_hooks hooks = { .ctx = &trace, .event = on_event, .idle = on_idle };
	int status;
	int err;

	if (!trace.out)
		return STATUS_FAILED;
	setvbuf(trace.out, buffer, _IOFBF, sizeof(buffer));
	config.every_event = true;
	config.values = options->values;
	config.whole_stacks = options->json;
	err = session__new(&config, &hooks, &trace.session) ?: stream(&trace, options);
	err = run_close_output(trace.out, options) ?: err;
	status = run_status(trace.session, err);
	session__free(trace.session);
	return status;
}
