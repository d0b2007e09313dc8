/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The code of a binary. A search of the bytes says where to look; a function is then decoded from
 * its start, so that every instruction handed out is a real one. They last as long as the code.
 */
#pragma once

#include "sites/image.h"
#include "sites/x86_decode.h"

struct code;

/* Returns true to end the visit, and the function that was visiting then returns true. */
typedef bool insn_visitor(void *ctx, const struct insn *insn);

/* Silent. */
int code__open(const struct binary *binary, struct code **code);
void code__close(struct code *code);

const struct image *code__image(const struct code *code);

/* -ENOMEM if memory ran out at any time since the opening: answers were then incomplete. */
int code__error(const struct code *code);
/* Returns @allocation, and remembers if it is NULL. */
void *code__checked(struct code *code, void *allocation);

/* How many matches of the searches below lay in a function that does not decode. */
u32 code__undecoded(const struct code *code);

/* NULL unless an instruction starts there. */
const struct insn *code__at(struct code *code, u64 address);
/* The instruction that runs into @insn without jumping, or NULL. */
const struct insn *code__before(struct code *code, const struct insn *insn);

/* Where a call or jump arrives, through the PLT or GOT too. 0 if computed or in another file. */
u64 code__callee(const struct code *code, const struct insn *insn);
/* The symbol that a call or jump reaches through the PLT or GOT, or NULL. */
const char *code__import(const struct code *code, const struct insn *insn);
/* The constant or address that @insn loads or compares with, through the GOT too; or 0. */
u64 code__constant(const struct code *code, const struct insn *insn);

/*
 * Visits the function at @address, the parts that it jumps to, and their callees down to @depth,
 * nearest first.
 */
bool code__each_within(struct code *code, u64 address, int depth, insn_visitor *visit, void *ctx);

/* Visits the direct jumps, branches and calls to @address. */
bool code__each_source(struct code *code, u64 address, insn_visitor *visit, void *ctx);
/* The same for a function, through the PLT or GOT too. */
bool code__each_caller(struct code *code, u64 function, insn_visitor *visit, void *ctx);
/* Visits the instructions that name @address, or load it from the GOT. Some may come twice. */
bool code__each_mention(struct code *code, u64 address, insn_visitor *visit, void *ctx);
/* Visits the instructions that may add @displacement, of four bytes, to a register with @base. */
bool code__each_displaced(struct code *code, u64 base, u32 displacement, insn_visitor *visit,
			  void *ctx);

/* Whether the bytes of @function seem to take @address. It decodes nothing. */
bool code__may_take_address(const struct code *code, struct range function, u64 address);
/* Whether some bytes seem to call @address. It decodes nothing. */
bool code__is_called(const struct code *code, u64 address);
