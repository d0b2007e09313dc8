/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps of sites__find(), and what they share. A step that fails has said why. */
#pragma once

#include "sites/sites.h"
#include "sites/x86_hook.h"

#define METHOD_FUNCTION 8 /* ml_meth, in the stable ABI */

struct finder {
	const struct py_layout *layout;
	const struct binary *binary;
	const struct image *image;
	struct code *code;
	struct sites *sites;
	u32 extras;
	u32 block_sites;
	bool loses_blocks;
	struct table found; /* of struct site */
};

/* False if the address is taken by a site that means something else, or no probe could hold it. */
bool finder__add(struct finder *finder, const struct site *site);

/* Says that @what is not to be found in this binary, and returns an error. */
int finder__refuse(const char *what);

/* The next PyMethodDef named @name after @address, or 0. Start with 0. */
u64 finder__next_method(const struct finder *finder, const char *name, u64 address);

/* Sets @hook->symbol if @hook->variable is part of @name. */
void finder__place_hook(const struct finder *finder, struct hook *hook, const char *name);

/* The site at the guard of @use. */
struct site site_at_guard(const struct hook_use *use, struct site_meaning meaning);

/*
 * Finds an emulated instruction that runs once each time that @start does, before any change to the
 * header of the first operand. The operands of @site go in as they are at @start, and come out as
 * they are there.
 */
bool site_near(struct code *code, u64 start, struct site *site);

/* The same for an instruction that other paths may join, where a stray hit does no harm. */
bool site_after(struct code *code, u64 start, struct site *site);

/* The site for a call that no guard precedes. The operands of @meaning are as at the call. With
 * @may_follow the site may come just after it. */
struct site site_for_call(struct code *code, const struct insn *call, struct site_meaning meaning,
			  bool may_follow);

static inline struct operand register_operand(u8 reg)
{
	return (struct operand){ .form = OPERAND_REGISTER, .reg = reg };
}

static inline struct operand constant_operand(s32 value)
{
	return (struct operand){ .form = OPERAND_CONSTANT, .offset = value };
}

struct allocator_function {
	const char *wrapper; /* the exported function that calls it */
	u8 domain;
	u8 field;
	u8 kind;
};

/* A field of the allocator that the interpreter starts with. */
static inline u64 finder__allocator(const struct finder *finder, int domain, int field)
{
	return image__word(finder->image, finder->sites->allocators[domain] + field);
}

bool is_in_wrapper(const struct finder *finder, const struct allocator_function *function,
		   const struct hook_use *use);

/* Adds a site for each call of @function, and with @blocks for what it returns. False on a gap. */
bool add_allocator_sites(struct finder *finder, const struct allocator_function *function,
			 bool blocks);

/* Adds the places where the block that @use allocates is in a register. */
bool add_block_sites(struct finder *finder, const struct allocator_function *function,
		     const struct hook_use *use);

int find_births(struct finder *finder);
int find_deaths(struct finder *finder);
int find_allocations(struct finder *finder);
int find_id_calls(struct finder *finder);
int find_buffers(struct finder *finder);
int find_shutdown(struct finder *finder);
int find_collector(struct finder *finder);
int find_thread_state(struct finder *finder);
