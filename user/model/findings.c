/* SPDX-License-Identifier: BSD-2-Clause */
#include "model/findings.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/log.h"
#include "util/path.h"

struct asker {
	struct asker_key {
		struct finding_key finding;
		struct line_key line;
	} key;
};

struct ignored_line {
	struct line_key key;
	bool checked;
	bool ignored;
};

struct frame stack_site(const struct catalog *catalog, u32 stack)
{
	return catalog__frame(catalog, catalog__stack(catalog, stack).frame);
}

enum handover id_handover(const struct profile *profile, const struct id_key *key)
{
	bool exact = profile->mode == MODE_EXACT;

	/* A list holds one type, so another one here means tenants in between that went unseen. */
	if (key->flags & FLAG_FREELIST_HIT &&
	    (exact || !key->before_type || key->before_type == key->type))
		return HANDOVER_FREELIST;
	if (!exact || profile->unknown & UNKNOWN_FREELIST || key->flags & FLAG_FROM_SCAN)
		return HANDOVER_UNKNOWN;
	return HANDOVER_ALLOCATOR;
}

static bool path_matches(const char *glob, const char *path)
{
	for (;;) {
		if (!strcmp(glob, path) || !fnmatch(glob, path, FNM_LEADING_DIR))
			return true;
		path = strchr(path, '/');
		if (!path++)
			return false;
	}
}

static int trimmed_length(const char *text, const char *end)
{
	while (end > text && (isspace((u8)end[-1]) || end[-1] == '/'))
		end--;
	return (int)(end - text);
}

bool line_matches(const char *pattern, const char *file, int line)
{
	const char *colon = strrchr(pattern, ':');
	const char *end = pattern + strlen(pattern);
	char glob[PATH_MAX], tidy_glob[PATH_MAX], tidy_file[PATH_MAX];

	if (colon) {
		char *rest;
		long wanted = strtol(colon + 1, &rest, 10);

		if (rest > colon + 1 && !trimmed_length(rest, end)) {
			if (wanted != line)
				return false;
			end = colon;
		}
	}
	pattern += strspn(pattern, " \t");
	snprintf(glob, sizeof(glob), "%.*s", pattern < end ? trimmed_length(pattern, end) : 0,
		 pattern);
	tidy_path(glob, tidy_glob);
	return *tidy_glob && *file && path_matches(tidy_glob, tidy_path(file, tidy_file));
}

/* Steps over blanks and then @word, in any letter case. NULL if that is not what follows. */
static const char *after_word(const char *text, const char *word)
{
	if (!text)
		return NULL;
	text += strspn(text, " \t");
	return strncasecmp(text, word, strlen(word)) ? NULL : text + strlen(word);
}

/* The start of the comment, or NULL. A # inside a string that closes on this line is none. */
static const char *find_comment(const char *source)
{
	for (; *source; source++) {
		const char *end = source + 1;

		if (*source == '#')
			return source;
		if (*source != '"' && *source != '\'')
			continue;
		while (*end && *end != *source)
			end += *end == '\\' && end[1] ? 2 : 1;
		if (*end)
			source = end;
	}
	return NULL;
}

bool has_ignore_comment(const char *source)
{
	for (const char *at = find_comment(source); at && *at; at++) {
		const char *end = after_word(after_word(after_word(at, "objsnoop"), ":"), "ignore");

		if (end && !isalnum((u8)*end))
			return true;
	}
	return false;
}

static bool rules_ignore(const struct findings *findings, u32 pid, struct frame frame)
{
	const struct finding_rules *rules = &findings->rules;
	const char *file = catalog__name(findings->catalog, frame.file);
	const char *source;

	for (int i = 0; i < rules->ignore_count; i++)
		if (line_matches(rules->ignores[i], file, frame.line))
			return true;
	source = rules->source_line ? rules->source_line(rules->ctx, pid, frame.file, frame.line)
				    : NULL;
	return source && has_ignore_comment(source);
}

static struct line_key line_of(struct frame frame)
{
	return (struct line_key){ frame.file, frame.line };
}

static bool is_ignored_end(struct findings *findings, u32 pid, u32 stack)
{
	struct frame frame = stack_site(findings->catalog, stack);
	struct line_key key = line_of(frame);
	struct ignored_line *line;

	if (!frame.file)
		return false;
	line = table__get(&findings->ignored_lines, &key);
	if (!line)
		return rules_ignore(findings, pid, frame);
	if (!line->checked)
		line->ignored = rules_ignore(findings, pid, frame);
	line->checked = true;
	return line->ignored;
}

/* A line that only had the address in between must not hide a collision of two others. */
static bool is_ignored(struct findings *findings, const struct id_key *key)
{
	u32 other_end = key->verdict == ID_COLLISION ? key->stale_stack : key->before_stack;

	return is_ignored_end(findings, key->pid, key->stack) ||
	       is_ignored_end(findings, key->pid, other_end);
}

void findings__init(struct findings *findings, const struct catalog *catalog,
		    const struct finding_rules *rules)
{
	*findings = (struct findings){
		.catalog = catalog,
		.rules = *rules,
		.sites = TABLE_OF(struct id_site, key),
		.groups = TABLE_OF(struct finding, key),
		.askers = TABLE_OF(struct asker, key),
		.ignored_lines = TABLE_OF(struct ignored_line, key),
	};
}

void findings__clear(struct findings *findings)
{
	table__clear(&findings->sites);
	table__clear(&findings->groups);
	table__clear(&findings->askers);
	table__clear(&findings->ignored_lines);
}

static void count_calls(struct id_counts *counts, const struct id_cell *cell, bool ignored)
{
	counts->calls += cell->calls;
	if (ignored)
		counts->ignored += cell->calls;
	else if (cell->key.verdict == ID_COLLISION)
		counts->collisions += cell->calls;
	else if (cell->key.verdict == ID_REUSE)
		counts->reuses += cell->calls;
	else if (cell->key.verdict == ID_SHARED)
		counts->shared += cell->calls;
}

/* Small ints and many interned strings are immortal too; the narrower reason says more. */
static u32 reason_for_sharing(u32 flags)
{
	return (flags & FLAG_SMALL_INT) ?: (flags & FLAG_INTERNED) ?: (flags & FLAG_IMMORTAL);
}

static void choose_story(struct finding *finding, const struct id_cell *cell, bool app)
{
	u32 holder = finding->story.holder;

	if (app > finding->app || (app == finding->app && cell->calls > finding->story.calls))
		finding->story = *cell;
	finding->story.holder = finding->story.holder ?: holder ?: cell->holder;
	finding->app |= app;
}

static struct finding *join_group(struct findings *findings, const struct id_cell *cell,
				  struct frame site)
{
	bool has_origin = cell->key.verdict == ID_COLLISION && cell->key.stale_stack;
	struct frame origin =
		has_origin ? stack_site(findings->catalog, cell->key.stale_stack) : site;
	struct asker_key asker = {
		{ cell->key.verdict, !!(cell->key.flags & FLAG_FROM_SCAN), line_of(origin) },
		line_of(site),
	};
	struct finding *finding = table__get(&findings->groups, &asker.finding);
	u32 known_askers = findings->askers.count;

	if (!finding || !table__get(&findings->askers, &asker))
		return NULL;
	finding->origin = origin;
	finding->asking_lines += findings->askers.count - known_askers;
	finding->count += cell->calls;
	choose_story(finding, cell, site.app);
	return finding;
}

int findings__add(struct findings *findings, const struct id_cell *cell, struct finding **finding)
{
	struct frame frame = stack_site(findings->catalog, cell->key.stack);
	bool is_finding = cell->key.verdict >= ID_REUSE;
	bool ignored = is_finding && is_ignored(findings, &cell->key);
	struct line_key key = line_of(frame);
	struct id_site *site = table__get(&findings->sites, &key);

	*finding = site && is_finding && !ignored ? join_group(findings, cell, frame) : NULL;
	if (!site || (is_finding && !ignored && !*finding))
		return log_fail(-ENOMEM, "out of memory for the id findings");
	if (!site->counts.calls)
		site->frame = frame;
	if (cell->key.verdict == ID_SHARED)
		site->shared_as |= reason_for_sharing(cell->key.flags);
	count_calls(&site->counts, cell, ignored);
	count_calls(&findings->counts, cell, ignored);
	if (frame.app)
		count_calls(&findings->app_counts, cell, ignored);
	return 0;
}

static int larger_first(u64 a, u64 b)
{
	return (a < b) - (a > b);
}

static int by_place(const struct catalog *catalog, struct line_key a, struct line_key b)
{
	return strcmp(catalog__name(catalog, a.file), catalog__name(catalog, b.file))
		       ?: (a.line > b.line) - (a.line < b.line);
}

static int compare_sites(const void *left, const void *right, void *catalog)
{
	const struct id_site *a = left;
	const struct id_site *b = right;

	return larger_first(a->frame.app, b->frame.app) ?:
	       larger_first(a->counts.collisions, b->counts.collisions) ?:
	       larger_first(a->counts.reuses, b->counts.reuses) ?:
	       larger_first(a->counts.calls, b->counts.calls) ?:
	       by_place(catalog, a->key, b->key);
}

static int compare_groups(const void *left, const void *right, void *catalog)
{
	const struct finding *a = left;
	const struct finding *b = right;

	return larger_first(a->app, b->app) ?:
	       larger_first(a->key.verdict, b->key.verdict) ?:
	       larger_first(a->count, b->count) ?:
	       by_place(catalog, a->key.origin, b->key.origin);
}

static void rank(struct table *table, int (*compare)(const void *, const void *, void *),
		 const struct catalog *catalog)
{
	if (table->count)
		qsort_r(table->items, table->count, table->item_size, compare, (void *)catalog);
}

int findings__build(struct findings *findings, const struct catalog *catalog,
		    const struct finding_rules *rules, const struct profile *profile)
{
	const struct id_cell *cell;
	const struct asker *asker;
	struct finding *finding;

	findings__init(findings, catalog, rules);
	table__for_each(&profile->ids, cell) {
		int err = findings__add(findings, cell, &finding);

		if (err)
			return err;
	}
	table__for_each(&findings->askers, asker) {
		const struct id_site *site = table__find(&findings->sites, &asker->key.line);

		finding = table__find(&findings->groups, &asker->key.finding);
		finding->calls += site->counts.calls;
	}
	rank(&findings->sites, compare_sites, catalog);
	rank(&findings->groups, compare_groups, catalog);
	return 0;
}

u64 findings__failures(const struct findings *findings, enum id_verdict verdict)
{
	const struct id_counts *counts =
		findings->rules.libraries ? &findings->counts : &findings->app_counts;

	return counts->collisions + (verdict == ID_REUSE ? counts->reuses : 0);
}
