// SPDX-License-Identifier: BSD-2-Clause
#include "model/refcount.h"

#include <fnmatch.h>
#include <stddef.h>

struct rule {
	const char *pattern;
	enum reason reason;
};

/* For a new reference: by the instruction that makes it, or else by the one that takes it over. */
static const struct rule uses[] = {
	{ "STORE_FAST*", REASON_BOUND_LOCAL },
	{ "STORE_@(NAME|GLOBAL|DEREF)", REASON_BOUND },
	{ "STORE_ATTR", REASON_ATTRIBUTE },
	{ "STORE_@(SUBSCR|SLICE)", REASON_CONTAINED },
	{ "BUILD_@(LIST|TUPLE|SET|*MAP)", REASON_CONTAINED },
	{ "@(LIST|SET|MAP|DICT)_*", REASON_CONTAINED },
	{ "@(RETURN|YIELD)_VALUE", REASON_RETURNED },
	{ "?(PRE)CALL*", REASON_PASSED },
	{ 0 },
};

static const struct rule releases[] = {
	{ "DELETE_SUBSCR", REASON_REMOVED },
	{ "DELETE_*", REASON_DELETED },
	{ "STORE_@(SUBSCR|SLICE)", REASON_REMOVED },
	{ "STORE_*", REASON_REBOUND },
	{ "RETURN_*", REASON_LEFT_SCOPE },
	{ "?(PRE)CALL*", REASON_RELEASED },
	{ "*", REASON_DROPPED },
	{ 0 },
};

static const struct rule rising_functions[] = {
	{ "@(list_append*|PyList_Append|list_insert|ins1|app1|*list_extend*)", REASON_CONTAINED },
	{ "@(list|tuple)?(_)@(repeat|concat|slice)*", REASON_CONTAINED },
	{ "@(set_add*|PySet_Add|deque_append*|*dict_setdefault*)", REASON_CONTAINED },
	{ "@(_PyFunction_Vectorcall|_PyEval_Vector|_PyEval_EvalCode|function_code_fastcall)",
	  REASON_PASSED },
	{ 0 },
};

static const struct rule falling_functions[] = {
	{ "@(frame_dealloc|_PyFrame_Clear*|*FrameClearAndPop|clear_@(thread|gen)_frame)",
	  REASON_LEFT_SCOPE },
	{ "*[Ff]inalize*", REASON_DROPPED }, /* so the destructor further out is its own */
	{ "@(*_dealloc|tupledealloc)", REASON_OWNER_DIED },
	{ "@(*list|*dict|set|deque)_@(clear|remove|discard|pop|ass_)*", REASON_REMOVED },
	{ "*PyDict_@(Clear|Pop*)", REASON_REMOVED },
	{ 0 },
};

static bool matches(const char *pattern, const char *name)
{
	return name && !fnmatch(pattern, name, FNM_EXTMATCH);
}

static enum reason apply(const struct rule *rule, const char *name)
{
	while (rule->pattern && !matches(rule->pattern, name))
		rule++;
	return rule->reason;
}

static enum reason by_function(const struct rule *rules, const struct evidence *evidence)
{
	enum reason reason = REASON_UNKNOWN;

	for (int i = 0; i < evidence->function_count && !reason; i++)
		reason = apply(rules, evidence->functions[i]);
	return reason;
}

static enum reason reason_for_rise(const struct evidence *evidence)
{
	enum reason reason = apply(uses, evidence->opcode);

	if (evidence->refcount == evidence->delta)
		return REASON_FINALIZER;
	if (evidence->callee_frame)
		return REASON_PASSED;
	if (reason == REASON_PASSED)
		return by_function(rising_functions, evidence) ?: REASON_TAKEN;
	if (!evidence->opcode || (reason && !matches("*_LOAD_*", evidence->opcode)))
		return reason;
	return by_function(rising_functions, evidence) ?: apply(uses, evidence->consumer) ?: REASON_LOADED;
}

static enum reason reason_for_fall(const struct evidence *evidence)
{
	enum reason native = by_function(falling_functions, evidence);
	enum reason reason = apply(releases, evidence->opcode);

	if (native == REASON_OWNER_DIED || native == REASON_LEFT_SCOPE)
		return native;
	if (evidence->callee_frame)
		return REASON_LEFT_SCOPE;
	if (reason == REASON_RELEASED)
		return native ?: reason;
	/* A store into a dict makes a reference of its own, and lets the stack's go. */
	if (evidence->follows_rise && matches("STORE_*", evidence->opcode))
		return REASON_DROPPED;
	return reason;
}

enum reason reason_for(const struct evidence *evidence)
{
	if (evidence->collecting)
		return REASON_COLLECTOR;
	return evidence->delta > 0 ? reason_for_rise(evidence) : reason_for_fall(evidence);
}

const char *reason_text(enum reason reason)
{
	static const char *const texts[] = {
		[REASON_UNKNOWN] = NULL,
		[REASON_BORN] = "born",
		[REASON_LOADED] = "temporary made",
		[REASON_BOUND_LOCAL] = "bound to a name",
		[REASON_BOUND] = "bound to a name",
		[REASON_PASSED] = "passed to a call",
		[REASON_CONTAINED] = "put in a container",
		[REASON_ATTRIBUTE] = "put in an attribute",
		[REASON_RETURNED] = "returned",
		[REASON_TAKEN] = "taken by a call",
		[REASON_FINALIZER] = "held for its finalizer",
		[REASON_COLLECTOR] = "cycle collection",
		[REASON_DELETED] = "deleted",
		[REASON_REBOUND] = "name rebound",
		[REASON_LEFT_SCOPE] = "left scope",
		[REASON_REMOVED] = "removed from a container",
		[REASON_OWNER_DIED] = "its container died",
		[REASON_RELEASED] = "released by a call",
		[REASON_DROPPED] = "temporary dropped",
	};

	return texts[reason];
}
