// SPDX-License-Identifier: BSD-2-Clause
/*
 * Counts the deaths of code objects. While that count stands still, each address keeps its code,
 * which spares BPF several cold reads for every frame of a stack.
 */
#include "resident.h"

/* Code objects have no subtypes and do not use the trashcan, which looks at tp_dealloc. */
void hooked_code_death(u64 code)
{
	void (*next)(u64) = (void *)gate.setup.hooks[HOOK_CODE_DEATH].original;

	__atomic_fetch_add(&gate.counters.code_deaths, 1, __ATOMIC_RELAXED);
	next(code);
}

u64 code_era(void)
{
	const struct gate_hook *hook = &gate.setup.hooks[HOOK_CODE_DEATH];

	if (!hook->slot || READ_ONCE(*(const u64 *)hook->slot) != hook->replacement)
		return 0;
	return READ_ONCE(gate.counters.code_deaths) + 1;
}
