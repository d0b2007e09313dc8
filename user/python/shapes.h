/* SPDX-License-Identifier: BSD-2-Clause */
/* The rest of a build's layout: what only the object reader needs. ABSENT where it has none. */
#pragma once

#include "layout.h"

struct py_shapes {
	s32 object_header; /* a size, as is every *_header and *_size here */
	s32 object_gc_bits;
	s32 gc_tracked_bit;
	s32 gc_deferred_bit;
	s32 gc_header;
	s32 managed_header;	 /* the dict and weakref words before the GC header */
	s32 managed_dict_before; /* bytes before the object; on 3.12 an odd value is the values - 1
				  */
	s32 managed_values_before; /* 3.11 */
	s32 gc_collecting;	   /* within the GC state */

	s32 flag_managed_dict;
	s32 flag_managed_weakref;
	s32 flag_inline_values;
	s32 flag_heap_type;
	s32 flag_ready;
	s32 flag_gc;

	s32 type_descr_get;
	s32 type_base;
	s32 type_bases;
	s32 type_mro;
	s32 type_dict;
	s32 type_subclasses;
	s32 type_members;
	s32 type_getset;
	s32 type_methods;
	s32 type_dictoffset;
	s32 type_weaklistoffset;
	s32 type_static_size;
	s32 class_name; /* class_*: of heap types */
	s32 class_qualname;
	s32 class_slots;
	s32 class_keys;
	s32 class_module;
	s32 member_size;
	s32 member_kind;
	s32 member_offset;
	s32 member_kind_object;
	s32 member_kind_slot;
	s32 getset_size;
	s32 method_def_size;

	s32 runtime_interpreters;
	s32 interpreter_next;
	s32 interpreter_sysdict;
	s32 interpreter_gc;
	s32 thread_next;
	s32 interpreter_threads;

	s32 frame_object_back;
	s32 generator_name;
	s32 generator_qualname;
	s32 generator_exception;
	s32 frame_object;
	s32 frame_object_frame;
	s32 frame_object_owner;
	s32 generator_frame; /* a pointer up to 3.10, then the frame itself */
	s32 generator_state;
	s32 generator_cleared;
	s32 frame_builtins; /* up to 3.10 */
	s32 frame_function;
	s32 frame_stack_pointer; /* 3.9, and from 3.14 */
	s32 frame_stack_top;	 /* 3.11 to 3.13: a count, locals included */
	s32 frame_stack_depth;	 /* 3.10 */

	s32 code_consts;
	s32 code_stack_size;
	s32 code_slot_count;  /* from 3.11: locals, cells and free variables */
	s32 code_local_names; /* up to 3.10 without cells and free variables */
	s32 code_cell_names;
	s32 code_free_names;

	s32 str_utf8;
	s32 str_utf8_length;
	s32 bytearray_allocated;
	s32 bytearray_start;
	s32 bytearray_bytes; /* from 3.15 its buffer is a bytes object */
	s32 float_value;
	s32 small_int_negatives;

	s32 list_items;
	s32 list_allocated;
	s32 set_used;
	s32 set_mask;
	s32 set_table;
	s32 set_small_table;

	s32 dict_used;
	s32 dict_values;
	s32 keys_refcount;
	s32 keys_usable;
	s32 keys_kind_general;
	s32 values_items;
	s32 values_capacity;
	s32 values_embedded;
	s32 values_valid;

	s32 function_code;
	s32 function_defaults;
	s32 function_kwdefaults;
	s32 function_annotations;
	s32 function_closure;
	s32 function_name;
	s32 function_qualname;
	s32 builtin_self;
	s32 traceback_next;
	s32 exception_args;
	s32 exception_traceback;
	s32 exception_context;
	s32 exception_cause;
	s32 weakref_callback;

	s32 deque_left_index;
	s32 deque_left_block;
	s32 deque_block_items;
	s32 deque_block_length;
	s32 deque_block_next;
	s32 lru_function;
	s32 lru_cache;
	s32 lru_link_key;
	s32 lru_link_result;

	s32 pool_header; /* pool_*: of pymalloc */
	s32 pool_free_list;
	s32 pool_size_class;
	s32 pool_next_offset;
	s32 pool_last_offset;

	s32 segment_slice_count; /* segment_*, slice_*: of mimalloc */
	s32 segment_slices;
	s32 slice_size;
	s32 slice_entry_size;
	s32 slice_back; /* the distance to the entry that describes the whole page */
	s32 slice_capacity;
	s32 slice_block_size;
	s32 slice_free_list;
	s32 slice_local_free_list;
	s32 slice_thread_free_list;
	s32 slice_tag;
	s32 slice_tag_mask;
};
