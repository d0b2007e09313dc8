/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Where one build of CPython keeps things. Offsets are in bytes, and ABSENT where it has none. */
#pragma once

#include "types.h"

#define ABSENT (-1)

struct py_layout {
	s32 minor;
	s32 micro;
	s32 free_threaded;

	s32 object_type;
	s32 object_local_refcount;  /* free-threaded */
	s32 object_shared_refcount; /* free-threaded */
	s32 var_size;

	s32 type_name;
	s32 type_basicsize;
	s32 type_itemsize;
	s32 type_dealloc;
	s32 type_flags;
	s32 type_del;
	s32 type_finalize;

	s32 runtime_current_thread; /* up to 3.11; later it is thread-local */
	s32 thread_interpreter;
	s32 thread_frame;     /* the top frame, or on 3.11 and 3.12 the cframe that holds it */
	s32 thread_stack_top; /* from 3.11: the end of the frames that the thread owns */
	s32 cframe_frame;
	s32 interpreter_gil; /* a pointer, from 3.12; before that the GIL is in the runtime */
	s32 gil_switches;
	s32 interpreter_collecting;

	s32 frame_previous;
	s32 frame_code;
	s32 frame_instruction; /* f_lasti up to 3.10, then a pointer */
	s32 frame_owner;
	s32 frame_first_shim_owner; /* owners from this value on are not Python frames */
	s32 frame_generator_owner;
	s32 frame_globals;
	s32 frame_locals;
	s32 frame_localsplus;
	s32 frame_tlbc_index;

	s32 code_filename;
	s32 code_name;
	s32 code_qualname;
	s32 code_names;
	s32 code_nlocals;
	s32 code_first_line;
	s32 code_line_table;
	s32 code_bytecode; /* the co_code pointer up to 3.10, then co_code_adaptive */
	s32 code_first_traceable;
	s32 code_version;
	s32 code_tlbc;
	s32 tlbc_entries;

	s32 str_length;
	s32 str_hash;
	s32 str_state;
	s32 str_kind_shift; /* kind (3 bits), compact and ascii follow the interned bits */
	s32 str_ascii_data;
	s32 str_compact_data;
	s32 str_data_pointer; /* of a string that is not compact */
	s32 bytes_data;
	s32 tuple_items;
	s32 int_size; /* ob_size up to 3.11, then lv_tag */
	s32 int_digits;
	s32 small_int_max;
	s32 cell_value;

	s32 dict_keys;
	s32 keys_size;	    /* up to 3.10 */
	s32 keys_log2_size; /* from 3.11 */
	s32 keys_kind;	    /* from 3.11 */
	s32 keys_entry_count;
	s32 keys_indices;
};

/* A collection then takes the young objects and some of the old ones, or only marks. */
static inline bool layout__collects_in_increments(const struct py_layout *layout)
{
	return layout->minor == 14 && layout->micro < 5 && !layout->free_threaded;
}
