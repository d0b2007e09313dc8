// SPDX-License-Identifier: BSD-2-Clause
/* The inlined tests of the birth hook, which from 3.13 announce deaths too. */
#include <errno.h>

#include "sites/finder.h"
#include "util/log.h"

#define TRACING_FLAG_OFFSET 4 /* in tracemalloc's configuration */

/* PyRefTracerEvent */
enum {
	TRACER_CREATE,
	TRACER_DESTROY,
	TRACER_REMOVED,
	TRACER_UNKNOWN,
};

static u64 event_of(struct finder *finder, const struct hook_use *use)
{
	u64 event = 0;

	if (finder->layout->minor < 13)
		return TRACER_CREATE;
	if (use->arguments[1].form == VALUE_CONSTANT)
		return use->arguments[1].offset;
	if (use->arguments[1].form == VALUE_REGISTER && use->at.guard &&
	    code__origin(finder->code, use->at.guard, use->arguments[1].reg, &event) ==
		    ORIGIN_CONSTANT)
		return event + use->arguments[1].offset;
	return TRACER_UNKNOWN;
}

static bool add_use(struct finder *finder, const struct hook_use *use)
{
	struct site_meaning meaning = { .first = value__operand(use->arguments[0]) };
	u64 event = event_of(finder, use);
	struct site site;

	/* An object at a fixed address is static: it is never born and never dies. */
	if (event == TRACER_REMOVED || meaning.first.form == OPERAND_CONSTANT)
		return true;
	if (event > TRACER_DESTROY || !use->at.guard || use->conditional ||
	    meaning.first.form == OPERAND_UNKNOWN)
		return false;
	meaning.kind = event == TRACER_CREATE ? SITE_BIRTH : SITE_DEATH;
	site = site_at_guard(use, meaning);
	return finder__add(finder, &site);
}

int find_births(struct finder *finder)
{
	int minor = finder->layout->minor;
	struct hook hook = { .is_flag = minor < 13 };
	struct sites *sites = finder->sites;
	const struct hook_use *use;
	struct hook_uses uses;

	if (!hook__learn(finder->code, "_Py_NewReference", &hook))
		return finder__refuse("the hook in _Py_NewReference");
	hook.group = hook.variable - (hook.is_flag ? TRACING_FLAG_OFFSET : 0);
	finder__place_hook(finder, &hook, minor < 12 ? "_Py_tracemalloc_config" : "_PyRuntime");
	sites->hook = hook.variable;
	sites->hook_callee = hook.callee;

	hook__find_uses(finder->code, &hook, &uses);
	sites->unexplained = uses.unexplained;
	table__for_each(&uses.list, use) {
		if (add_use(finder, use))
			continue;
		log_debug("unexplained use of the birth hook at %#llx", use->at.read->address);
		sites->unexplained++;
	}
	table__clear(&uses.list);
	if (code__undecoded(finder->code))
		return log_fail(
			-ENOTSUP,
			"a function that makes objects in this build of Python does not decode, so it cannot be probed safely; use another build, and report this one");
	return finder->found.count ? 0 : finder__refuse("any place where objects are born");
}
