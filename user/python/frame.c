// SPDX-License-Identifier: BSD-2-Clause
#include "python/frame.h"

#include <errno.h>

#include "python/dict.h"

#define MAX_INTERPRETERS 1024
#define MAX_THREADS 65536
#define MAX_DEPTH (1 << 20) /* frames of all threads together */
#define MAX_SLOTS 65536
#define STACKREF_TAGS 3ULL /* from 3.14; both bits mark a plain int, and one a borrowed pointer */

struct frame_walk {
	struct reader *reader;
	const struct visitor *visitor;
	u64 frame;
	u64 code;
	bool borrowed; /* the frame belongs to an object, which reports the same references */
};

static u64 tuple_length(struct reader *reader, u64 tuple)
{
	return tuple ? reader__field(reader, tuple, reader->layout.var_size) : 0;
}

static u64 code_of(struct reader *reader, u64 frame)
{
	return reader__field(reader, frame, reader->layout.frame_code) & ~STACKREF_TAGS;
}

/* Returns the number of variables, and gives the name of the one at @index. */
static u64 variables(struct reader *reader, u64 code, u64 index, u64 *name)
{
	const struct py_shapes *shapes = &reader->shapes;
	const s32 tuples[] = { shapes->code_local_names, shapes->code_cell_names,
			       shapes->code_free_names };
	u64 count = 0;

	*name = 0;
	for (size_t i = 0; i < ARRAY_SIZE(tuples); i++) {
		u64 names = reader__field(reader, code, tuples[i]);

		if (!*name && index >= count)
			*name = tuple__item(reader, names, index - count);
		count += tuple_length(reader, names);
	}
	return count;
}

static u64 capacity_of(struct reader *reader, u64 code)
{
	u64 name;

	return variables(reader, code, 0, &name) +
	       memory__int(&reader->memory, code + reader->shapes.code_stack_size);
}

/* The variables, and the operands too if the frame has saved their number. */
static u64 slots_in_use(struct reader *reader, u64 frame, u64 code)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 name, count = variables(reader, code, 0, &name), pointer;
	s32 saved;

	if (shapes->frame_stack_top != ABSENT) {
		saved = memory__int(&reader->memory, frame + shapes->frame_stack_top);
		return saved < 0 ? count : (u64)saved;
	}
	if (shapes->frame_stack_depth != ABSENT) {
		saved = memory__int(&reader->memory, frame + shapes->frame_stack_depth);
		return saved < 0 ? count : count + saved;
	}
	pointer = reader__field(reader, frame, shapes->frame_stack_pointer);
	return pointer ? (pointer - frame - reader->layout.frame_localsplus) / WORD : count;
}

static int visit_word(const struct frame_walk *walk, s32 offset, struct reference reference)
{
	u64 word = reader__field(walk->reader, walk->frame, offset);

	if ((word & STACKREF_TAGS) == STACKREF_TAGS)
		return 0;
	reference.target = word & ~STACKREF_TAGS;
	reference.borrowed |= walk->borrowed || word & STACKREF_TAGS;
	reference.code = walk->code;
	return visitor__visit(walk->visitor, reference);
}

static int visit_specials(const struct frame_walk *walk)
{
	const struct py_layout *layout = &walk->reader->layout;
	const struct py_shapes *shapes = &walk->reader->shapes;
	const struct {
		s32 offset;
		enum reference_kind kind;
		const char *name;
		bool borrowed;
	} specials[] = {
		{ layout->frame_globals, REFERENCE_NAMESPACE, "f_globals", layout->minor >= 11 },
		{ layout->frame_locals, REFERENCE_NAMESPACE, "f_locals", false },
		{ layout->frame_code, REFERENCE_FIELD, "f_code", false },
		{ shapes->frame_builtins, REFERENCE_FIELD, "f_builtins", false },
		{ shapes->frame_function, REFERENCE_FIELD, "function", false },
		{ shapes->frame_object, REFERENCE_FIELD, "frame", false },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(specials); i++)
		err = visit_word(walk, specials[i].offset,
				 (struct reference){ .kind = specials[i].kind,
						     .field = specials[i].name,
						     .borrowed = specials[i].borrowed });
	return err;
}

static int frame_references(struct reader *reader, u64 frame, bool borrowed,
			    const struct visitor *visitor)
{
	struct frame_walk walk = { reader, visitor, frame, code_of(reader, frame), borrowed };
	struct object code;
	u64 slots;
	int err = 0;

	if (!object__read_as(reader, walk.code, KIND_CODE, &code))
		return -EAGAIN;
	slots = slots_in_use(reader, frame, walk.code);
	if (slots > MAX_SLOTS || slots > capacity_of(reader, walk.code))
		return -EAGAIN;
	for (u64 i = 0; !err && i < slots; i++) {
		struct reference local = { .kind = REFERENCE_LOCAL };

		variables(reader, walk.code, i, &local.name);
		err = visit_word(&walk, reader->layout.frame_localsplus + (s32)(i * WORD), local);
	}
	return err ? err : visit_specials(&walk);
}

static int owner_of(struct reader *reader, u64 frame)
{
	return memory__byte(&reader->memory, frame + reader->layout.frame_owner);
}

int frame_object__references(struct reader *reader, u64 frame, const struct visitor *visitor)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 back = reader__field(reader, frame, shapes->frame_object_back);
	int err = visitor__field(visitor, back, "f_back");

	if (err)
		return err;
	if (shapes->frame_object_frame != ABSENT) {
		frame = reader__field(reader, frame, shapes->frame_object_frame);
		if (owner_of(reader, frame) != shapes->frame_object_owner)
			return 0;
	}
	return frame_references(reader, frame, false, visitor);
}

static bool is_cleared(struct reader *reader, u64 generator)
{
	return memory__byte(&reader->memory, generator + reader->shapes.generator_state) ==
	       reader->shapes.generator_cleared;
}

int generator__references(struct reader *reader, u64 generator, const struct visitor *visitor)
{
	u64 frame = generator + reader->shapes.generator_frame;

	if (reader->shapes.generator_state == ABSENT)
		return visitor__field(visitor, reader__word(reader, frame), "gi_frame");
	return is_cleared(reader, generator) ? 0 : frame_references(reader, frame, false, visitor);
}

u64 frame__slots(struct reader *reader, const struct object *object)
{
	const struct py_shapes *shapes = &reader->shapes;
	u64 frame = object->type->kind == KIND_FRAME
			    ? reader__field(reader, object->address, shapes->frame_object_frame)
			    : object->address + shapes->generator_frame;
	struct object code;

	if (!object__read_as(reader, code_of(reader, frame), KIND_CODE, &code))
		return 0;
	return capacity_of(reader, code.address) % MAX_SLOTS;
}

static int running_frame_references(struct reader *reader, u64 frame, const struct visitor *visitor)
{
	const struct py_layout *layout = &reader->layout;
	int owner, err;

	if (layout->frame_owner == ABSENT) {
		err = frame_references(reader, frame, true, visitor);
		return err ? err
			   : visitor__visit(visitor,
					    (struct reference){ .target = frame,
								.kind = REFERENCE_FIELD,
								.code = code_of(reader, frame),
								.field = "frame" });
	}
	owner = owner_of(reader, frame);
	if (owner >= layout->frame_first_shim_owner)
		return 0;
	return frame_references(reader, frame, owner == layout->frame_generator_owner, visitor);
}

/* A frame that returns while we read it ends its own thread's walk, and no other. */
static int stack_references(struct reader *reader, u64 thread, u32 *budget, bool *torn,
			    const struct visitor *visitor)
{
	const struct py_layout *layout = &reader->layout;
	u64 frame = reader__field(reader, thread, layout->thread_frame);
	struct loop_guard guard = { 0 };
	int err = 0;

	if (frame && layout->cframe_frame != ABSENT)
		frame = reader__field(reader, frame, layout->cframe_frame);
	while (!err && frame) {
		if (!*budget || loop_guard__trips(&guard, frame)) {
			err = -EAGAIN;
			break;
		}
		--*budget;
		err = running_frame_references(reader, frame, visitor);
		frame = reader__field(reader, frame, layout->frame_previous);
	}
	*torn |= err == -EAGAIN;
	return err == -EAGAIN ? 0 : err;
}

int threads__references(struct reader *reader, const struct visitor *visitor)
{
	u32 frames = MAX_DEPTH, threads = MAX_THREADS;
	bool torn = false;
	u64 interpreter;
	int err = 0;

	for (u32 i = 0; !err && (interpreter = runtime__interpreter(reader, i)); i++) {
		u64 thread = reader__field(reader, interpreter, reader->shapes.interpreter_threads);
		struct loop_guard guard = { 0 };

		for (; !err && thread && threads && !loop_guard__trips(&guard, thread); threads--) {
			err = stack_references(reader, thread, &frames, &torn, visitor);
			thread = reader__field(reader, thread, reader->shapes.thread_next);
		}
	}
	return !err && torn ? -EAGAIN : err;
}

char *code__name(struct reader *reader, u64 code, char *out, size_t size)
{
	const struct py_layout *layout = &reader->layout;
	s32 offset = layout->code_qualname != ABSENT ? layout->code_qualname : layout->code_name;

	str__read(reader, reader__field(reader, code, offset), out, size);
	return out;
}

u64 runtime__interpreter(struct reader *reader, u32 index)
{
	u64 interpreter =
		reader__field(reader, reader->runtime, reader->shapes.runtime_interpreters);
	struct loop_guard guard = { 0 };

	for (u32 i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
		if (loop_guard__trips(&guard, interpreter))
			break;
		if (i == index)
			return interpreter;
		interpreter = reader__field(reader, interpreter, reader->shapes.interpreter_next);
	}
	return 0;
}

u64 interpreter__modules(struct reader *reader, u64 interpreter)
{
	u64 sys = reader__field(reader, interpreter, reader->shapes.interpreter_sysdict);

	return dict__lookup(reader, sys, "modules");
}
