// SPDX-License-Identifier: BSD-2-Clause
#include "gate/setup.h"

#include <string.h>

#include "gate/imports.h"

#define SMALL_SET_BITS 17
#define GC_HEADER 16
#define HASH_TO_FLAGS 48	       /* bytes from tp_hash to tp_flags */
#define TYPE_MANAGED_WEAKREF (1U << 3) /* from 3.12 */
#define TYPE_MANAGED_DICT (1U << 4)    /* from 3.11 */
#define BIT_OF(domain, function) (1U << HOOK_OF(domain, function))
#define BITS_OF(domain) (((1U << FUNCTION_COUNT) - 1) << HOOK_OF(domain, 0))

_Static_assert((int)GATE_RAW == DOMAIN_RAW && (int)GATE_MEM == DOMAIN_MEM &&
		       (int)GATE_OBJECT == DOMAIN_OBJECT,
	       "the gate numbers the domains as the sites do");

struct allocator { /* PyMemAllocatorEx */
	u64 ctx;
	u64 functions[FUNCTION_COUNT];
};

static struct gate_entries entries(void)
{
	struct gate_entries table;

	memcpy(&table, gate_code, sizeof(table));
	return table;
}

u64 birth_entry(const struct gate_plan *plan, u64 base)
{
	return base + GATE_CODE + (plan->hook_is_flag ? entries().callee : entries().tracer);
}

u64 slow_path_entry(u64 base)
{
	return base + GATE_CODE + entries().preserving;
}

/* Not a debug allocator or another tool's: the interpreter may tell those by their address. */
static bool is_built_in(const struct allocator *allocator, const struct gate_plan *plan, u64 bias)
{
	for (int i = 0; i < FUNCTION_COUNT; i++)
		if (allocator->functions[i] < bias + plan->text_start ||
		    allocator->functions[i] >= bias + plan->text_end)
			return false;
	return !allocator->ctx;
}

static int find_allocators(struct gate_setup *setup, const struct interpreter *interpreter,
			   const struct gate_plan *plan)
{
	struct allocator allocators[DOMAIN_COUNT];

	if (setup->hooks[0].slot)
		return 0;
	for (int domain = 0; domain < DOMAIN_COUNT; domain++) {
		int err = process__read(interpreter->process,
					interpreter->bias + plan->allocators[domain],
					&allocators[domain], sizeof(allocators[domain]));

		if (err || !is_built_in(&allocators[domain], plan, interpreter->bias))
			return err;
	}
	for (int i = 0; i < HOOK_ID; i++) {
		int domain = i / FUNCTION_COUNT, function = i % FUNCTION_COUNT;

		setup->hooks[i].slot = interpreter->bias + plan->allocators[domain] +
				       offsetof(struct allocator, functions) +
				       function * sizeof(u64);
		setup->hooks[i].original = allocators[domain].functions[function];
	}
	return 0;
}

static int find_type_slot(struct gate_hook *hook, const struct interpreter *interpreter,
			  const char *type_name, s32 offset)
{
	u64 type = interpreter__symbol(interpreter, type_name);

	if (hook->slot || !type)
		return 0;
	hook->slot = type + offset;
	return process__read(interpreter->process, hook->slot, &hook->original,
			     sizeof(hook->original));
}

static int find_hash(struct gate_setup *setup, const struct interpreter *interpreter)
{
	u64 heir = interpreter__symbol(interpreter, "PyCMethod_Type");

	if (!heir)
		return 0;
	setup->hash_heir_flags = heir + interpreter->layout.type_flags;
	return find_type_slot(&setup->hooks[HOOK_HASH], interpreter, "PyCFunction_Type",
			      interpreter->layout.type_flags - HASH_TO_FLAGS);
}

static bool uses_pymalloc(const struct gate_setup *setup, const struct interpreter *interpreter,
			  const struct gate_plan *plan)
{
	u64 malloc = interpreter->bias + plan->default_malloc;

	return !interpreter->layout.free_threaded &&
	       setup->hooks[HOOK_OF(GATE_OBJECT, FUNCTION_MALLOC)].original == malloc &&
	       setup->hooks[HOOK_OF(GATE_MEM, FUNCTION_MALLOC)].original == malloc &&
	       setup->hooks[HOOK_OF(GATE_RAW, FUNCTION_MALLOC)].original != malloc;
}

/* pymalloc's hot paths are inlined behind a test of these pointers, so few hooks stay in. */
static void choose_hooks(struct gate_setup *setup, enum gate_mode mode)
{
	u32 steady = BIT_OF(GATE_OBJECT, FUNCTION_REALLOC), window = 0;
	u32 small = BITS_OF(GATE_MEM) | BITS_OF(GATE_OBJECT);
	u32 small_frees = BIT_OF(GATE_MEM, FUNCTION_FREE) | BIT_OF(GATE_OBJECT, FUNCTION_FREE);

	if (mode == GATE_IDS) {
		steady |= BIT_OF(GATE_OBJECT, FUNCTION_FREE);
	} else if (setup->nested) {
		steady |= BITS_OF(GATE_RAW);
		window = small & ~small_frees & ~steady;
	} else {
		steady |= BITS_OF(GATE_RAW) | small;
	}
	setup->steady_hooks =
		(setup->hooks[0].slot ? steady : 0) | ID_HOOKS | 1U << HOOK_CODE_DEATH;
	setup->window_hooks = setup->hooks[0].slot ? window : 0;
}

/* Up to 3.12 they come from the object allocator: two thirds of the slots, of two or three words.
 */
static void list_key_sizes(struct gate_setup *setup, const struct py_layout *layout)
{
	int count = 0;

	if (layout->minor > 12)
		return;
	for (u32 slots = 8; slots <= 32; slots *= 2)
		for (u32 words = layout->keys_kind == ABSENT ? 3 : 2; words <= 3; words++)
			setup->key_sizes[count++] =
				layout->keys_indices + slots + slots * 2 / 3 * words * sizeof(u64);
}

static void describe_objects(struct gate_setup *setup, const struct py_layout *layout)
{
	setup->threaded = layout->free_threaded;
	setup->object_type = layout->object_type;
	setup->type_flags = layout->type_flags;
	setup->gc_header = layout->free_threaded ? 0 : GC_HEADER;
	setup->announces_revivals =
		!layout->free_threaded &&
		(layout->minor < 13 || (layout->minor == 13 && layout->micro < 2));
	setup->managed_flags = (layout->minor >= 11 ? TYPE_MANAGED_DICT : 0) |
			       (layout->minor >= 12 ? TYPE_MANAGED_WEAKREF : 0);
	list_key_sizes(setup, layout);
}

int gate_setup__fill(struct gate_setup *setup, const struct interpreter *interpreter,
		     const struct gate_plan *plan, const struct gate_config *config, u64 base)
{
	u64 bias = interpreter->bias;
	int err = find_allocators(setup, interpreter, plan);

	err = err ?: find_hash(setup, interpreter);
	if (!err)
		err = find_type_slot(&setup->hooks[HOOK_CODE_DEATH], interpreter, "PyCode_Type",
				     interpreter->layout.type_dealloc);
	if (err)
		return err;
	setup->filter = base + GATE_FILTER;
	setup->tracer = bias + plan->hook;
	setup->callee = bias + plan->hook_callee;
	setup->trap = bias + plan->trap;
	setup->set_mask = (1U << (config->roomy ? GATE_SET_BITS : SMALL_SET_BITS)) - 1;
	setup->hooks[HOOK_ID].slot = bias + plan->id_function_slot;
	setup->hooks[HOOK_ID].original = bias + plan->id_function;
	for (int i = HOOK_TRACK; i <= HOOK_UNTRACK; i++)
		setup->hooks[i].original = interpreter__symbol(interpreter, imported_name(i));
	for (int i = 0; i < HOOK_COUNT; i++)
		setup->hooks[i].replacement = base + GATE_CODE + entries().hooks[i];
	setup->nested = uses_pymalloc(setup, interpreter, plan);
	describe_objects(setup, &interpreter->layout);
	choose_hooks(setup, config->mode);
	return 0;
}

int gate_hook__set(const struct gate_hook *hook, struct process *process, bool in)
{
	u64 now;
	int err;

	if (!hook->slot)
		return 0;
	err = process__read(process, hook->slot, &now, sizeof(now));
	if (err || now != (in ? hook->original : hook->replacement))
		return err;
	return process__write(process, hook->slot, in ? &hook->replacement : &hook->original,
			      sizeof(now));
}

bool gate_hook__is_in(const struct gate_hook *hook, const struct process *process)
{
	u64 now;

	return hook->slot && !process__read(process, hook->slot, &now, sizeof(now)) &&
	       now == hook->replacement;
}
