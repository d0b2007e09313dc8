/* SPDX-License-Identifier: BSD-2-Clause */
#include "output/columns.h"
#include "output/json.h"

static void put_stack_fields(struct jsonl *json, u32 stack)
{
	jsonl__place(json, stack_site(json->catalog, stack));
	jsonl__stack(json, "stack", stack);
}

static void put_before(struct jsonl *json, const struct id_key *key)
{
	jsonl__open_object(json, "before");
	jsonl__name(json, "type", key->before_type);
	put_stack_fields(json, key->before_stack);
	if (key->died_stack) {
		jsonl__open_object(json, "died");
		put_stack_fields(json, key->died_stack);
		jsonl__close_object(json);
	} else {
		jsonl__null(json, "died");
	}
	jsonl__close_object(json);
}

static void put_story(struct jsonl *json, const struct view *view, const struct id_cell *cell)
{
	const struct id_key *key = &cell->key;

	jsonl__int(json, "id", (s64)cell->id);
	jsonl__int(json, "pid", key->pid);
	jsonl__bool(json, "app", stack_site(json->catalog, key->stack).app);
	jsonl__bool(json, "from_scan", key->flags & FLAG_FROM_SCAN);
	if (id_handover(view->total, key) == HANDOVER_UNKNOWN)
		jsonl__null(json, "freelist");
	else
		jsonl__bool(json, "freelist", key->flags & FLAG_FREELIST_HIT);
	jsonl__open_object(json, "now");
	jsonl__name(json, "type", key->type);
	put_stack_fields(json, key->stack);
	jsonl__close_object(json);
	put_before(json, key);
	if (key->verdict != ID_COLLISION) {
		jsonl__null(json, "stale_int");
		return;
	}
	jsonl__open_object(json, "stale_int");
	put_stack_fields(json, key->stale_stack);
	jsonl__name(json, "holder", cell->holder);
	jsonl__close_object(json);
}

static const char *verdict_name(u32 verdict)
{
	return verdict == ID_COLLISION ? "collision" : "reuse";
}

int json_finding(struct jsonl *json, const struct view *view, const struct id_cell *cell,
		 double time)
{
	jsonl__begin(json, verdict_name(cell->key.verdict));
	jsonl__real(json, "time", time);
	put_story(json, view, cell);
	return jsonl__end(json);
}

int json_holder(struct jsonl *json, const struct view *view, const struct id_cell *cell)
{
	jsonl__begin(json, "holder");
	put_story(json, view, cell);
	return jsonl__end(json);
}

static void put_site(struct jsonl *json, const struct id_site *site)
{
	jsonl__open_object(json, NULL);
	jsonl__place(json, site->frame);
	jsonl__bool(json, "app", site->frame.app);
	jsonl__int(json, "id_calls", (s64)site->counts.calls);
	jsonl__int(json, "reuses", (s64)site->counts.reuses);
	jsonl__int(json, "collisions", (s64)site->counts.collisions);
	jsonl__int(json, "shared", (s64)site->counts.shared);
	jsonl__int(json, "ignored", (s64)site->counts.ignored);
	jsonl__open_array(json, "shared_as");
	for (u32 flag = FLAG_INTERNED; flag >= FLAG_IMMORTAL; flag >>= 1)
		if (site->shared_as & flag)
			jsonl__word(json, NULL, shared_label(flag));
	jsonl__close_array(json);
	jsonl__close_object(json);
}

static void put_findings(struct jsonl *json, const struct view *view,
			 const struct findings *findings)
{
	size_t left = view->rows ? (size_t)view->rows : findings->groups.count;
	const struct finding *finding;

	jsonl__open_array(json, "findings");
	table__for_each(&findings->groups, finding) {
		if (!left || (finding->key.verdict == ID_REUSE && !view->reuses))
			continue;
		left--;
		jsonl__open_object(json, NULL);
		jsonl__word(json, "kind", verdict_name(finding->key.verdict));
		jsonl__int(json, "count", (s64)finding->count);
		put_story(json, view, &finding->story);
		jsonl__close_object(json);
	}
	jsonl__close_array(json);
}

int json_findings(struct jsonl *json, const struct view *view)
{
	struct findings findings;
	int err = findings__build(&findings, view->catalog, &view->rules, view->span);

	if (!err)
		put_findings(json, view, &findings);
	findings__clear(&findings);
	return err;
}

int json_ids_fields(struct jsonl *json, const struct view *view)
{
	struct findings findings;
	int err = findings__build(&findings, view->catalog, &view->rules, view->span);

	json_common_fields(json, view, TOPIC_IDS | TOPIC_SCAN);
	if (!err) {
		json_id_totals(json, view, &findings.counts);
		jsonl__open_array(json, "sites");
		for (u32 i = 0; i < findings.sites.count && (!view->rows || i < (u32)view->rows);
		     i++)
			put_site(json, table__at(&findings.sites, i));
		jsonl__close_array(json);
		put_findings(json, view, &findings);
	}
	findings__clear(&findings);
	return err;
}
