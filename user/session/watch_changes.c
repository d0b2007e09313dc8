// SPDX-License-Identifier: BSD-2-Clause
/* Works out who changed a refcount, and what for. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "python/bytecode.h"
#include "session/watch_internal.h"
#include "sites/image.h"
#include "target/native.h"
#include "watch.h"

#define MAX_NATIVE_FRAMES 12
#define MAX_CACHED 16384
#define EVAL_LOOP "_PyEval_EvalFrameDefault"

/* Their types point to them, so they can be told even in a stripped build. */
static const struct {
	const char *type;
	const char *function;
} destructors[] = {
	{ "PyFrame_Type", "frame_dealloc" }, { "PyList_Type", "list_dealloc" },
	{ "PyTuple_Type", "tuple_dealloc" }, { "PyDict_Type", "dict_dealloc" },
	{ "PySet_Type", "set_dealloc" },     { "PyCell_Type", "cell_dealloc" },
};

struct bytecode {
	u32 slot;
	u32 code;
	size_t size;
	u8 *bytes;
};

struct known_step {
	struct step_key {
		struct raw_frame at;
		u32 rising;
	} key;
	bool known;
	struct bytecode_step step;
};

struct explainer {
	struct tracee *tracee;
	struct catalog *catalog;
	struct native *native;
	struct table bytecodes;
	struct table steps;
	struct range destructors[ARRAY_SIZE(destructors)];
	struct raw_frame last_rise;
	struct {
		struct event event;
		struct raw_frame frames[MAX_FRAMES];
	} copy;
};

static void find_destructors(struct explainer *explainer, struct reader *reader)
{
	const struct interpreter *interpreter = explainer->tracee->interpreter;
	struct image image = { 0 };
	int err = image__load(&image, interpreter->binary);

	for (size_t i = 0; !err && i < ARRAY_SIZE(destructors); i++) {
		u64 type = interpreter__symbol(interpreter, destructors[i].type);
		u64 start = reader__field(reader, type, interpreter->layout.type_dealloc);
		const struct range *range = image__function(&image, start - interpreter->bias);

		if (range)
			explainer->destructors[i] =
				(struct range){ start, range->end + interpreter->bias };
	}
	image__release(&image);
}

struct explainer *explainer__new(struct tracee *tracee, struct reader *reader)
{
	struct explainer *explainer = calloc(1, sizeof(*explainer));

	if (!explainer)
		return NULL;
	explainer->tracee = tracee;
	explainer->catalog = tracee->session->catalog;
	explainer->bytecodes = TABLE_OF(struct bytecode, slot);
	explainer->steps = TABLE_OF(struct known_step, key);
	explainer->native = native__new(tracee->process);
	if (!explainer->native) {
		free(explainer);
		return NULL;
	}
	find_destructors(explainer, reader);
	return explainer;
}

void explainer__free(struct explainer *explainer)
{
	struct bytecode *bytecode;

	if (!explainer)
		return;
	table__for_each(&explainer->bytecodes, bytecode)
		free(bytecode->bytes);
	table__clear(&explainer->bytecodes);
	table__clear(&explainer->steps);
	native__free(explainer->native);
	free(explainer);
}

/* One for each of BPF's slots, so that both sides forget the same code. */
static struct bytecode *bytecode_for(struct explainer *explainer, u32 code)
{
	return table__get(&explainer->bytecodes, &(u32){ code % SENT_CODES });
}

int explainer__add_bytecode(struct explainer *explainer, const struct event *chunk)
{
	struct bytecode *bytecode = bytecode_for(explainer, chunk->type);
	u8 *bytes = bytecode ? realloc(bytecode->bytes, chunk->other + chunk->size + 1) : NULL;

	if (!bytes)
		return -ENOMEM;
	memcpy(bytes + chunk->other, chunk + 1, chunk->size);
	bytecode->bytes = bytes;
	bytecode->size = chunk->other + chunk->size;
	bytecode->code = chunk->type;
	return 0;
}

static struct bytecode_step step_at(struct explainer *explainer, struct raw_frame at, bool rising)
{
	const struct interpreter *interpreter = explainer->tracee->interpreter;
	const struct bytecode *bytecode = bytecode_for(explainer, at.code);
	struct known_step *cached;

	if (explainer->steps.count == MAX_CACHED)
		table__clear(&explainer->steps);
	cached = table__get(&explainer->steps, &(struct step_key){ at, rising });
	if (!cached || !bytecode || bytecode->code != at.code || at.offset < 0)
		return (struct bytecode_step){ .offset = at.offset };
	if (!cached->known)
		cached->step = bytecode__step(interpreter->opcodes, interpreter->layout.minor,
					      bytecode->bytes, bytecode->size, at.offset, rising);
	cached->known = true;
	return cached->step;
}

static void explain_python(struct explainer *explainer, const struct event *event,
			   struct refcount_change *change, struct evidence *evidence)
{
	struct raw_frame *top = explainer->copy.frames;
	struct bytecode_step step;

	if (!event->depth)
		return;
	memcpy(&explainer->copy, event, sizeof(*event) + event->depth * sizeof(*top));
	evidence->follows_rise = !memcmp(top, &explainer->last_rise, sizeof(*top));
	explainer->last_rise = change->delta > 0 ? *top : (struct raw_frame){ 0 };

	step = step_at(explainer, *top, change->delta > 0);
	top->offset = (s32)step.offset;
	change->stack = symbols__stack(&explainer->tracee->symbols, &explainer->copy.event, 0);
	change->opcode = evidence->opcode = step.opcode;
	evidence->consumer = step.consumer;
	change->result_used = step.consumer && strcmp(step.consumer, "POP_TOP") != 0;
}

static bool is_extension(const struct explainer *explainer, const struct native_place *place)
{
	return place->library &&
	       place->address - place->offset != explainer->tracee->interpreter->bias &&
	       !strstr(place->library, "/lib-dynload/") && !strstr(place->library, "/libc.so");
}

static u32 name_of(struct explainer *explainer, const char *text)
{
	return text ? catalog__add_name(explainer->catalog, text) : 0;
}

static struct native_site site_of(struct explainer *explainer, const struct native_place *place)
{
	return (struct native_site){
		.function = name_of(explainer, place->function),
		.library = name_of(explainer, place->library),
		.file = name_of(explainer, place->file),
		.line = place->line,
		.offset = place->library ? place->offset : place->address,
	};
}

static const char *function_of(const struct explainer *explainer, const struct native_place *place)
{
	for (size_t i = 0; i < ARRAY_SIZE(destructors); i++)
		if (range__has(explainer->destructors[i], place->address))
			return destructors[i].function;
	return place->function;
}

/* Returns the number of @functions, which stop short of the interpreter's loop. */
static int explain_native(struct explainer *explainer, const struct native_stack *stack,
			  struct refcount_change *change, const char **functions)
{
	struct native_place *places[MAX_NATIVE_FRAMES];
	int count = native__unwind(explainer->native, stack, places, MAX_NATIVE_FRAMES), i;

	for (i = 0; i < count; i++) {
		functions[i] = function_of(explainer, places[i]);
		if (functions[i] && !strcmp(functions[i], EVAL_LOOP))
			break;
		if (!change->extension.library && is_extension(explainer, places[i])) {
			native__find_line(explainer->native, places[i]);
			change->extension = site_of(explainer, places[i]);
		}
	}
	if (count)
		change->writer = site_of(explainer, places[0]);
	return i;
}

void explainer__explain(struct explainer *explainer, const struct event *event,
			struct refcount_change *change)
{
	const struct refcount_detail *detail = (const void *)(event__frames(event) + event->depth);
	const struct native_stack stack = { event->other, detail->stack_pointer,
					    detail->frame_pointer, detail->stack,
					    detail->stack_bytes };
	const char *functions[MAX_NATIVE_FRAMES];
	struct evidence evidence = {
		.delta = detail->delta,
		.refcount = (s64)event->size,
		.functions = functions,
		.callee_frame = detail->callee_frame,
		.collecting = event->flags & FLAG_BY_GC,
	};

	*change = (struct refcount_change){ .refcount = evidence.refcount,
					    .delta = evidence.delta,
					    .thread = event->thread };
	explain_python(explainer, event, change, &evidence);
	evidence.function_count = explain_native(explainer, &stack, change, functions);
	change->reason = reason_for(&evidence);
}
