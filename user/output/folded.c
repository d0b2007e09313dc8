// SPDX-License-Identifier: BSD-2-Clause
#include "output/folded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "output/digits.h"
#include "util/escape.h"

#define MAX_DEPTH (4 * MAX_FRAMES)

struct folder {
	FILE *out;
	const struct catalog *catalog;
	char **frames; /* each made at its first use */
	char **types;
};

/* The format has no quoting, and a semicolon ends a frame. */
static char *label_of(const char *text)
{
	char *label = strdup(TERMINAL_TEXT(text));

	for (char *at = label; at && (at = strchr(at, ';'));)
		*at = ',';
	return label;
}

static const char *frame_label(struct folder *folder, u32 id)
{
	struct frame frame;
	const char *function;

	if (folder->frames[id])
		return folder->frames[id];
	frame = catalog__frame(folder->catalog, id);
	function = catalog__name(folder->catalog, frame.function);
	folder->frames[id] =
		label_of(frame.file ? phrase_of("%s (%s)", function,
						format_line(folder->catalog, frame).text)
					      .text
				    : function);
	return folder->frames[id];
}

static int put_line(struct folder *folder, const struct cell_key *key, s64 value)
{
	const char *labels[MAX_DEPTH];
	int depth = 0;

	for (u32 id = key->stack; id && depth < MAX_DEPTH;) {
		struct stack stack = catalog__stack(folder->catalog, id);

		labels[depth] = frame_label(folder, stack.frame);
		if (!labels[depth++])
			return -ENOMEM;
		id = stack.caller;
	}
	if (!folder->types[key->type])
		folder->types[key->type] = label_of(catalog__name(folder->catalog, key->type));
	if (!folder->types[key->type])
		return -ENOMEM;
	while (depth) {
		fputs_unlocked(labels[--depth], folder->out);
		putc_unlocked(';', folder->out);
	}
	fputs_unlocked(folder->types[key->type], folder->out);
	putc_unlocked(' ', folder->out);
	put_digits(folder->out, value, 0, ' ');
	putc_unlocked('\n', folder->out);
	return 0;
}

static void free_labels(char **labels, u32 count)
{
	for (u32 i = 0; labels && i < count; i++)
		free(labels[i]);
	free(labels);
}

int folded_report(FILE *out, const struct view *view)
{
	u32 frames = catalog__frame_count(view->catalog),
	    names = catalog__name_count(view->catalog);
	struct folder folder = { out, view->catalog, calloc(frames, sizeof(char *)),
				 calloc(names, sizeof(char *)) };
	int err = folder.frames && folder.types ? 0 : -ENOMEM;
	struct caveats caveats;
	const struct cell *cell;

	table__for_each(&view->total->cells, cell) {
		struct row row = view__cell(view, cell);
		s64 value = row__value(&row, view->sort);

		if (!err && value > 0)
			err = put_line(&folder, &cell->key, value);
	}
	free_labels(folder.frames, frames);
	free_labels(folder.types, names);
	/* The format has no place for them. */
	view__caveats(view, 0, &caveats);
	for (int i = 0; i < caveats.count; i++)
		log_note("%s", caveats.list[i].text);
	return err ? log_fail(err, "out of memory for the folded stacks") : 0;
}
