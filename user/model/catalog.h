/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives small ids to names, frames and stacks. Id 0 is the empty name, frame or stack. */
#pragma once

#include "types.h"

struct catalog;

#define BUFFER_TYPE "<buffer>"	/* stands for a type in rows that count memory and no objects */
#define CUT_STACK "<stack cut>" /* the function of a made-up outermost frame */

struct frame {
	u32 file;
	u32 function;
	s32 line;
	s32 first_line; /* of the function */
	u32 app;	/* whether it is app code */
};

struct stack {
	u32 frame;  /* the innermost */
	u32 caller; /* a stack, always with a lower id */
};

struct catalog *catalog__new(void);
void catalog__free(struct catalog *catalog);

/* These return 0 when memory runs out. Names are stored as valid UTF-8, controls included. */
u32 catalog__add_name(struct catalog *catalog, const char *name);
u32 catalog__add_frame(struct catalog *catalog, const struct frame *frame);
u32 catalog__add_stack(struct catalog *catalog, u32 caller, u32 frame);

/* These add nothing, and return 0 for what is not there. */
u32 catalog__find_name(const struct catalog *catalog, const char *name);
u32 catalog__find_frame(const struct catalog *catalog, const struct frame *frame);

/* Names stay where they are for as long as the catalog lives. */
const char *catalog__name(const struct catalog *catalog, u32 name);
struct frame catalog__frame(const struct catalog *catalog, u32 frame);
struct stack catalog__stack(const struct catalog *catalog, u32 stack);

/* Ids run from 0 to one less than these. */
u32 catalog__name_count(const struct catalog *catalog);
u32 catalog__frame_count(const struct catalog *catalog);
u32 catalog__stack_count(const struct catalog *catalog);

/*
 * The nearest frame of app code, or the innermost if the stack has none. @via, if not NULL, gets
 * the library frame that the app frame called, or 0.
 */
u32 catalog__app_frame(const struct catalog *catalog, u32 stack, u32 *via);
