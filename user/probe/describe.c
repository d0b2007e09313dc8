/* SPDX-License-Identifier: BSD-2-Clause */
#include "probe/describe.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "model/freelists.h"
#include "util/log.h"

#define GLIBC_DTV_ENTRY 16
#define MUSL_DTV_ENTRY 8

static void add_traits(struct process_state *state, const char *type, u32 traits)
{
	u32 hash = NAME_HASH_START;

	while (*type)
		hash = name_hash_step(hash, *type++);
	for (int i = 0; i < MAX_NAMED_TYPES; i++) {
		if (!state->named_types[i].traits || state->named_types[i].hash == hash) {
			state->named_types[i].hash = hash;
			state->named_types[i].traits |= traits;
			return;
		}
	}
}

static void describe_types(struct process_state *state, const char *version)
{
	size_t count;
	const struct freelist *freelists = freelists_of(state->layout.minor, &count);

	add_traits(state, "int", TYPE_INT);
	add_traits(state, "str", TYPE_STR);
	add_traits(state, "bytes", TYPE_BYTES);
	add_traits(state, "tuple", TYPE_TUPLE);
	add_traits(state, "frame", TYPE_FRAME);
	add_traits(state, "code", TYPE_NAMES_OTHERS);
	for (size_t i = 0; i < count; i++)
		add_traits(state, freelists[i].type, TYPE_FREELIST);
	state->longest_free_tuple = freelist_of(version, "tuple")->longest;
}

static enum opcode_role role_of(const char *opcode)
{
	static const struct {
		const char *pattern;
		enum opcode_role role;
	} roles[] = {
		{ "PRECALL", OPCODE_PRECALL },
		{ "CALL", OPCODE_CALL },
		{ "CALL_FUNCTION*", OPCODE_CALL },
		{ "CALL_METHOD", OPCODE_CALL },
		{ "COPY", OPCODE_COPY },
		{ "DUP_TOP", OPCODE_COPY },
		{ "*JUMP_FORWARD", OPCODE_JUMP },
		{ "EXTENDED_ARG*", OPCODE_EXTENDED_ARG },
		{ "STORE_FAST", OPCODE_STORE_FAST },
		{ "STORE_FAST__*", OPCODE_STORE_FAST },
		{ "STORE_FAST_*", OPCODE_STORE_FAST_PAIR },
		{ "STORE_DEREF", OPCODE_STORE_DEREF },
		{ "STORE_NAME", OPCODE_STORE_NAME },
		{ "STORE_GLOBAL", OPCODE_STORE_GLOBAL },
	};

	for (size_t i = 0; opcode && i < ARRAY_SIZE(roles); i++)
		if (!fnmatch(roles[i].pattern, opcode, 0))
			return roles[i].role;
	return OPCODE_OTHER;
}

/* How many bytes one read needs to take in all these fields. */
static u32 extent(const s32 *offsets, size_t count)
{
	s32 last = 0;

	for (size_t i = 0; i < count; i++)
		if (offsets[i] > last)
			last = offsets[i];
	return last / 8 * 8 + 8;
}

static void describe_extents(struct process_state *state)
{
	const struct py_layout *layout = &state->layout;
	const s32 frame[] = { layout->frame_previous, layout->frame_code, layout->frame_instruction,
			      layout->frame_owner, layout->frame_tlbc_index };
	const s32 code[] = { layout->code_filename,   layout->code_name,
			     layout->code_qualname,   layout->code_first_line,
			     layout->code_line_table, layout->code_first_traceable,
			     layout->code_version };

	state->frame_bytes = extent(frame, ARRAY_SIZE(frame));
	state->code_bytes = extent(code, ARRAY_SIZE(code));
}

int describe_interpreter(struct process_state *state, const struct interpreter *interpreter,
			 const struct sites *sites)
{
	state->layout = interpreter->layout;
	state->runtime = interpreter__symbol(interpreter, "_PyRuntime");
	state->id_event = interpreter->bias + sites->id_event;
	state->buffer_free_pointer =
		interpreter->bias + sites->allocators[DOMAIN_MEM] + ALLOCATOR_FREE;
	for (size_t i = 0; i < ARRAY_SIZE(state->buffer_frees); i++)
		state->buffer_frees[i] = interpreter->bias + sites->buffer_frees[i];
	state->thread_state_offset = sites->thread_state.offset;
	if (sites->thread_state.tls_index)
		state->tls_index = interpreter->bias + sites->thread_state.tls_index;
	if (sites->thread_state.tls_word)
		state->tls_word = interpreter->bias + sites->thread_state.tls_word;
	if (state->tls_index || state->tls_word)
		state->dtv_entry_size =
			process__uses_musl(interpreter->process) ? MUSL_DTV_ENTRY : GLIBC_DTV_ENTRY;
	for (int i = 0; i < 256; i++)
		state->opcodes[i] = (struct opcode){ role_of(interpreter->opcodes->names[i]),
						     interpreter->opcodes->caches[i] };
	describe_types(state, interpreter->version);
	describe_extents(state);
	if (state->frame_bytes > MAX_FRAME_BYTES || state->code_bytes > MAX_CODE_BYTES)
		return log_fail(-ENOTSUP, "this build of CPython %s has frames of an unknown shape",
				interpreter->version);
	return 0;
}
