// SPDX-License-Identifier: BSD-2-Clause
/* id() announces its result to PySys_Audit, which is variadic and so never inlined. */
#include <string.h>

#include "sites/finder.h"

static bool names_event(void *ctx, const struct insn *insn)
{
	struct finder *finder = ctx;
	u64 address = code__constant(finder->code, insn);
	const char *text = address ? binary__string(finder->binary, address) : NULL;

	if (!text || strcmp(text, "builtins.id") != 0)
		return false;
	finder->sites->id_event = address;
	return true;
}

int find_id_calls(struct finder *finder)
{
	struct site site = { .meaning = { SITE_AUDIT, register_operand(RDI),
					  register_operand(RDX) } };
	u64 method = 0;

	while ((method = finder__next_method(finder, "id", method)) &&
	       !code__each_within(finder->code,
				  image__word(finder->image, method + METHOD_FUNCTION), 0,
				  names_event, finder))
		;
	if (!method)
		return finder__refuse("the function id()");
	finder->sites->id_method = method;
	if (!site_near(finder->code, binary__symbol(finder->binary, "PySys_Audit"), &site) ||
	    !finder__add(finder, &site))
		return finder__refuse("a place to probe in PySys_Audit");
	return 0;
}
