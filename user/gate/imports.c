// SPDX-License-Identifier: BSD-2-Clause
#include "gate/imports.h"

#include <string.h>

#include "gate/setup.h"

struct visit {
	struct process *process;
	const struct gate_setup *setup;
	u64 bias;
	bool in;
};

const char *imported_name(int hook)
{
	if (hook == HOOK_TRACK)
		return "PyTraceMalloc_Track";
	return hook == HOOK_UNTRACK ? "PyTraceMalloc_Untrack" : NULL;
}

/* The dynamic linker adds the bias to a symbol's value. */
static struct gate_hook symbol_hook(const struct interpreter *interpreter,
				    const struct gate_setup *setup, int index)
{
	const struct gate_hook *hook = &setup->hooks[index];
	u64 value = binary__symbol_value_address(interpreter->binary, imported_name(index));
	u64 bias = interpreter->bias;

	return (struct gate_hook){ value && hook->original ? bias + value : 0,
				   hook->original - bias, hook->replacement - bias };
}

/* In goes the end of a block first, and out last: no block may be left without one. */
static int set_symbols(const struct interpreter *interpreter, const struct gate_setup *setup,
		       bool in)
{
	struct gate_hook first = symbol_hook(interpreter, setup, in ? HOOK_UNTRACK : HOOK_TRACK);
	struct gate_hook second = symbol_hook(interpreter, setup, in ? HOOK_TRACK : HOOK_UNTRACK);

	return gate_hook__set(&first, interpreter->process, in)
		       ?: gate_hook__set(&second, interpreter->process, in);
}

static int set_import(void *ctx, const struct relocation *relocation)
{
	const struct visit *visit = ctx;

	for (int i = HOOK_TRACK; relocation->symbol && i <= HOOK_UNTRACK; i++) {
		struct gate_hook hook = visit->setup->hooks[i];

		hook.slot = visit->bias + relocation->address;
		if (!strcmp(relocation->symbol, imported_name(i)))
			gate_hook__set(&hook, visit->process, visit->in);
	}
	return 0;
}

static bool is_extension(const struct mapping *mapping)
{
	return mapping->executable &&
	       (strstr(mapping->path, ".cpython-") || strstr(mapping->path, ".abi3."));
}

static int set_imports(const struct interpreter *interpreter, const struct gate_setup *setup,
		       bool in)
{
	struct visit visit = { interpreter->process, setup, 0, in };
	struct mapping *mappings;
	int count = process__mappings(visit.process, &mappings);

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++) {
		int fd = is_extension(&mappings[i])
				 ? process__open_mapped(visit.process, &mappings[i])
				 : -1;
		struct binary *binary;

		if (fd < 0 || binary__open(fd, &binary))
			continue;
		visit.bias = binary__bias(binary, mappings[i].start, mappings[i].offset);
		binary__each_relocation(binary, set_import, &visit);
		binary__close(binary);
	}
	mappings__free(mappings, count);
	return 0;
}

int imports__redirect(const struct interpreter *interpreter, const struct gate_setup *setup,
		      bool loaded)
{
	int err = set_symbols(interpreter, setup, true);

	return err || !loaded ? err : set_imports(interpreter, setup, true);
}

/* The symbols go last, since they are the sign that there is something to restore. */
int imports__restore(const struct interpreter *interpreter, const struct gate_setup *setup)
{
	if (!imports__redirected(interpreter, setup))
		return 0;
	return set_imports(interpreter, setup, false) ?: set_symbols(interpreter, setup, false);
}

bool imports__redirected(const struct interpreter *interpreter, const struct gate_setup *setup)
{
	struct gate_hook hook = symbol_hook(interpreter, setup, HOOK_UNTRACK);

	return gate_hook__is_in(&hook, interpreter->process);
}
