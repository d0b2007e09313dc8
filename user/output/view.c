/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/view.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

/* Beyond this the estimate divides by a difference that is smaller than its own error. */
#define LARGEST_KNOWN_SLOWDOWN 20
/* What a trap does to the caches is not timed, so large estimates fall well short. */
#define LARGEST_CLOSE_SLOWDOWN 3
#define LARGEST_SAID_SLOWDOWN 10

static bool is_blank(const struct row *row)
{
	const struct counts *counts = &row->counts;

	return !counts->born && !counts->died && !counts->bytes && !counts->freed_bytes &&
	       !row->alive && !row->alive_bytes;
}

int view__rows(const struct view *view, enum grouping by, struct rows *rows)
{
	size_t kept = 0;

	if (rows__build(rows, view->catalog, view->span, view->total, by))
		return log_fail(-ENOMEM, "out of memory for the report's rows");
	for (size_t i = 0; i < rows->count; i++)
		if (!is_blank(&rows->list[i]))
			rows->list[kept++] = rows->list[i];
	rows->count = kept;
	rows__sort(rows, view->catalog, view->sort);
	return 0;
}

struct row view__sum(const struct view *view)
{
	struct row sum = { 0 };
	const struct cell *cell;

	table__for_each(&view->span->cells, cell)
		counts__add(&sum.counts, &cell->counts);
	table__for_each(&view->total->cells, cell) {
		sum.alive += counts__alive(&cell->counts);
		sum.alive_bytes += counts__alive_bytes(&cell->counts);
	}
	return sum;
}

struct row view__cell(const struct view *view, const struct cell *cell)
{
	struct row row = {
		.counts = cell->counts,
		.alive = counts__alive(&cell->counts),
		.alive_bytes = counts__alive_bytes(&cell->counts),
	};

	if (view->span != view->total) {
		const struct cell *in_span = table__find(&view->span->cells, &cell->key);

		row.counts = in_span ? in_span->counts : (struct counts){ 0 };
	}
	return row;
}

bool view__is_rough(const struct view *view, const struct counts *counts)
{
	return view->span->mode == MODE_SAMPLED &&
	       (!counts->samples ||
		counts->born_variance * ROUGH_SAMPLES > pow((double)counts->born, 2) ||
		counts->bytes_variance * ROUGH_SAMPLES > pow((double)counts->bytes, 2));
}

double view__per_second(const struct view *view, double amount)
{
	return view->span->seconds > 0 ? amount / view->span->seconds : 0;
}

const char *mode_name(enum mode mode)
{
	return mode == MODE_EXACT ? "exact" : mode == MODE_SAMPLED ? "sampled" : "ids";
}

double view__slowdown(const struct view *view)
{
	struct process_info usage = profile__usage(view->span);
	double own = (double)usage.cpu_ns - (double)usage.probe_ns - (double)usage.gate_ns;

	if (!usage.cpu_ns || own * LARGEST_KNOWN_SLOWDOWN < (double)usage.cpu_ns)
		return 0;
	return (double)usage.cpu_ns / own;
}

struct phrase view__subject(const struct view *view)
{
	const struct table *processes = &view->total->processes;
	const struct process_info *first = processes->items;
	const struct process_info *process;
	struct phrase subject;
	bool one_version = true;
	u32 running = 0;

	if (!processes->count)
		return phrase_of("no Python process");
	table__for_each(processes, process) {
		running += process->running;
		one_version &= process->version == first->version;
	}
	subject = phrase_of("%.64s", catalog__name(view->catalog, first->name));
	if (processes->count == 1)
		phrase__add(&subject, " (pid %u)", first->pid);
	else if (running && running < processes->count)
		phrase__add(&subject, " (%u of %u processes running)", running, processes->count);
	else
		phrase__add(&subject, " (%u processes)", processes->count);
	phrase__add(&subject, "  CPython %s%s  %s", catalog__name(view->catalog, first->version),
		    one_version ? "" : " and others",
		    view->span->mode == MODE_IDS ? "every id()" : mode_name(view->span->mode));
	return subject;
}

static struct phrase slowdown_phrase(const struct view *view)
{
	double slowdown = view__slowdown(view);

	if (!slowdown)
		return phrase_of("over %dx", LARGEST_SAID_SLOWDOWN);
	if (slowdown < 2)
		return phrase_of("%s", format_share(slowdown - 1, 1).text);
	if (slowdown < LARGEST_CLOSE_SLOWDOWN)
		return phrase_of("%.1fx", slowdown);
	return phrase_of("over %.0fx", fmin(floor(slowdown), LARGEST_SAID_SLOWDOWN));
}

struct phrase view__cost(const struct view *view)
{
	if (!profile__usage(view->span).cpu_ns)
		return (struct phrase){ "" };
	return phrase_of("cost %s", slowdown_phrase(view).text);
}

struct phrase view__cost_detail(const struct view *view)
{
	struct process_info usage = profile__usage(view->span);
	double cpu = (double)usage.cpu_ns;
	struct phrase detail;

	if (!usage.cpu_ns && usage.probe_ns)
		return phrase_of("probes took %s; the target's own CPU time is not known",
				 format_duration((double)usage.probe_ns).text);
	if (!usage.cpu_ns)
		return (struct phrase){ "" };
	detail = slowdown_phrase(view);
	detail = phrase_of("the target ran %s%s slower", isdigit(*detail.text) ? "about " : "",
			   detail.text);
	if (!view__slowdown(view))
		return detail;
	phrase__add(&detail, ": probes took %s of its %s of CPU",
		    format_share((double)usage.probe_ns, cpu).text, format_duration(cpu).text);
	if (view->span->mode != MODE_EXACT)
		phrase__add(&detail, ", the gate %s",
			    format_share((double)usage.gate_ns, cpu).text);
	return detail;
}

struct phrase view__id_totals(const struct view *view, const struct id_counts *counts)
{
	struct phrase totals = phrase_of("%s%s, %s, %s",
					 view->span->unknown & UNKNOWN_ID_TOTALS ? "at least " : "",
					 format_amount(counts->collisions, "collision").text,
					 format_amount(counts->reuses, "reuse").text,
					 format_amount(counts->calls, "id() call").text);

	if (counts->ignored)
		phrase__add(&totals, ", %s ignored",
			    format_amount(counts->ignored, "finding").text);
	return totals;
}

const char *view__waiting(const struct view *view)
{
	const struct process_info *process;

	table__for_each(&view->span->processes, process)
		if (process->running && process->waiting)
			return view->span->processes.count > 1
				       ? "Waiting for a first object in an idle process."
				       : "Waiting for a first object: the process is idle.";
	return view->total->processes.count ? NULL : "Waiting for a Python process.";
}

static const char *const loss_causes[LOSS_COUNT] = {
	[LOSS_RING_FULL] = "events came faster than they were read",
	[LOSS_READ_FAILED] = "the target's memory could not be read",
	[LOSS_STACK_BROKEN] = "a Python stack could not be followed",
	[LOSS_NO_THREAD_STATE] = "a thread's state was not to be had",
	[LOSS_ID_HISTORY_FULL] = "the id history was full",
	[LOSS_WATCH_SET_FULL] = "the set of watched addresses was full",
	[LOSS_GAP] = "a process ran for a time without being seen",
	[LOSS_NO_MEMORY] = "objsnoop ran out of memory",
};

static const struct {
	enum unknown unknown;
	int topics;
	const char *sentence;
} unknowns[] = {
	{ UNKNOWN_BYTES, TOPIC_OBJECTS, "Sizes are not known for this process." },
	{ UNKNOWN_FREELIST, TOPIC_OBJECTS, "Freelist hits are not known for this process." },
	{ UNKNOWN_GC, TOPIC_OBJECTS, "The work of the cycle collector is not known." },
	{ UNKNOWN_BUFFERS, TOPIC_OBJECTS,
	  "Bytes cover the objects alone, not the buffers behind lists, dicts and arrays." },
	{ UNKNOWN_JIT_LINES, TOPIC_OBJECTS,
	  "If the JIT is on, an object may be charged to a line shortly before its own." },
	{ UNKNOWN_LAST_ALIVE, TOPIC_OBJECTS,
	  "A process was gone before its last reading, so some of what counts as alive had died." },
	{ UNKNOWN_ID_TOTALS, TOPIC_IDS,
	  "Only some addresses were followed, so the id figures are lower bounds." },
	{ UNKNOWN_EARLY_IDS, TOPIC_IDS, "Ids taken before the attach are not known." },
	{ UNKNOWN_EARLY_IDS, TOPIC_SCAN,
	  "The scan at the attach finds only those that are int keys of dicts and sets, and takes an object that lives at one to be its first owner." },
	{ UNKNOWN_FORKED_IDS, TOPIC_IDS,
	  "A forked child may have collisions with ids from before the fork that were missed." },
};

_Static_assert(ARRAY_SIZE(unknowns) <= MOST_UNKNOWNS, "raise MOST_UNKNOWNS");

void view__caveats(const struct view *view, int topics, struct caveats *caveats)
{
	struct process_info usage = profile__usage(view->span);

	caveats->count = 0;
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (usage.losses[loss])
			caveats->list[caveats->count++] =
				phrase_of("Lost %s, so the figures are not exact: %s.",
					  format_exact((s64)usage.losses[loss]).text,
					  loss_causes[loss] ?: loss_name(loss));
	for (size_t i = 0; i < ARRAY_SIZE(unknowns); i++)
		if (view->span->unknown & unknowns[i].unknown && topics & unknowns[i].topics)
			caveats->list[caveats->count++] = phrase_of("%s", unknowns[i].sentence);
}
