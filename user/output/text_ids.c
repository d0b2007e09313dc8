/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/text_ids.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "output/columns.h"
#include "output/story.h"
#include "output/text.h"

#define SUMMARY_ROWS 20

void text_finding(FILE *out, const struct view *view, const struct finding *finding)
{
	bool plain = !isatty(fileno(out)) || *(getenv("NO_COLOR") ?: "");
	struct story story;

	story__tell(&story, view, finding);
	if (plain)
		fputs(story.verdict, out);
	else
		fprintf(out, "\033[1;%dm%s\033[0m", finding->key.verdict == ID_COLLISION ? 31 : 33,
			story.verdict);
	print_line(out, "%s", story.headline.text);
	for (int i = 0; i < story.line_count; i++)
		print_line(out, "  %s", story.lines[i].text);
	fputc('\n', out);
}

void text_finding_repeats(FILE *out, const struct view *view, const struct finding *finding)
{
	const char *noun = finding->key.verdict == ID_COLLISION ? "collision" : "reuse";

	print_line(out, "%s so far from %s", format_amount(finding->count, noun).text,
		   format_line(view->catalog, finding->origin).text);
}

void text_finding_holder(FILE *out, const struct view *view, const struct finding *finding)
{
	print_line(out, "the old id of the collision at %s is still %s",
		   format_line(view->catalog, finding->origin).text,
		   catalog__name(view->catalog, finding->story.holder));
}

void text_ids_status(FILE *out, const struct view *view, const struct id_counts *counts)
{
	struct phrase status = phrase_of("[%s]", format_duration(view->total->seconds * 1e9).text);

	phrase__add(&status, " %s", view__waiting(view) ?: view__id_totals(view, counts).text);
	if (*view__cost(view).text)
		phrase__add(&status, "  %s", view__cost(view).text);
	if (profile__lost(view->total))
		phrase__add(&status, "  lost %s",
			    format_exact((s64)profile__lost(view->total)).text);
	print_line(out, "%s", status.text);
}

static void print_stories(FILE *out, const struct view *view, const struct findings *findings)
{
	size_t limit = view->rows ?: SUMMARY_ROWS;
	const struct finding *finding;
	size_t count = 0;

	table__for_each(&findings->groups, finding)
		if ((finding->key.verdict == ID_COLLISION || view->reuses) && count++ < limit)
			text_finding(out, view, finding);
	if (count > limit)
		fprintf(out, "and %s (-n)\n\n", format_amount(count - limit, "more finding").text);
}

/* Libraries ask for ids all the time; a line of theirs earns a row only by a finding. */
static bool is_noteworthy(const struct view *view, const struct id_site *site)
{
	return site->frame.app || site->counts.collisions || view->rules.libraries ||
	       (site->counts.reuses && view->reuses);
}

static int print_sites(FILE *out, const struct view *view, const struct table *sites)
{
	size_t limit = view->rows ?: SUMMARY_ROWS;
	const struct id_site *list = sites->items;
	struct grid grid = { 0 };
	size_t count = 0;
	int err;

	while (count < MIN(sites->count, limit) && is_noteworthy(view, &list[count]))
		count++;
	grid__add_id_sites(&grid, view, list, count);
	err = grid__print(&grid, out);
	if (count && count < sites->count)
		print_line(out, "and %s (%s)",
			   format_amount(sites->count - count, "more line").text,
			   count == limit ? "-n" : "--libraries");
	if (count)
		fputc('\n', out);
	return err;
}

static void print_reuses(FILE *out, const struct view *view, const struct findings *findings)
{
	u64 in_app = findings->app_counts.reuses;

	if (!findings->counts.reuses)
		return;
	if (!view->reuses)
		text_labelled(out, "Also:",
			      phrase_of("%s in app code, %s in libraries (--reuses).",
					format_amount(in_app, "reuse").text,
					format_exact((s64)(findings->counts.reuses - in_app)).text)
				      .text);
	if (in_app)
		text_labelled(
			out, "Note:",
			"A reuse is a bug too if the old id lives on in a string, a hash or an array.");
}

int text_ids_summary(FILE *out, const struct view *view, const struct findings *findings,
		     bool stories)
{
	int err;

	text_heading(out, view);
	if (view->total->processes.count && view__waiting(view))
		print_line(out, "%s", view__waiting(view));
	fprintf(out, "%s\n\n", view__id_totals(view, &findings->counts).text);
	if (stories)
		print_stories(out, view, findings);
	err = print_sites(out, view, &findings->sites);
	print_reuses(out, view, findings);
	if (findings->app_counts.shared)
		text_labelled(out, "Note:",
			      "A shared id is one live object asked again. That is never a reuse.");
	text_labelled(out, "Cost:", view__cost_detail(view).text);
	text_caveats(out, view, TOPIC_IDS | TOPIC_SCAN);
	if (findings->app_counts.collisions)
		text_labelled(
			out, "Next:",
			"keep the object alive beside its id, or key by the object or a weak reference; if the line is right, mark it `# objsnoop: ignore`.");
	return err;
}
