// SPDX-License-Identifier: BSD-2-Clause
#include "sites/x86_code.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS (1U << 16)
#define SHORT_JUMP_REACH 130
#define MAX_FUNCTION_SIZE (4U << 20)
#define MAX_VISITED_FUNCTIONS 1024

struct listing {
	struct insn *insns;
	u32 count;
	bool decoded;
};

/* Four bytes of text that may be a relative address, chained to others of the same bucket. */
struct lead {
	u32 position;
	u32 target;
	u32 next;
};

struct code {
	struct image image;
	struct decoder *decoder;
	struct listing *listings; /* one per function */
	struct lead *leads;	  /* the first is unused */
	u32 lead_count;
	u32 buckets[BUCKETS];
	bool fixed_addresses; /* not position-independent: an address can be an immediate */
	u32 undecoded;
	int error;
};

static u32 bucket_of(u64 target)
{
	return (target >> 3) % BUCKETS;
}

static bool precedes_relative(const u8 *field)
{
	return (field[-1] & 0xc7) == 0x05 || (field[-1] & 0xfe) == 0xe8 ||
	       ((field[-1] & 0xf0) == 0x80 && field[-2] == 0x0f);
}

static void index_region(struct code *code, const struct region *text)
{
	for (u64 at = 2; at + 4 <= text->range.end - text->range.start; at++) {
		u64 position = text->range.start + at, target;
		s32 distance;

		memcpy(&distance, text->bytes + at, sizeof(distance));
		target = position + 4 + distance;
		if (!precedes_relative(text->bytes + at) || target >= code->image.end)
			continue;
		code->leads[++code->lead_count] =
			(struct lead){ position, target, code->buckets[bucket_of(target)] };
		code->buckets[bucket_of(target)] = code->lead_count;
	}
}

static int index_text(struct code *code)
{
	const struct image *image = &code->image;
	size_t size = 1;

	for (size_t i = 0; i < image->text_count; i++)
		size += image->text[i].range.end - image->text[i].range.start;
	code->leads = malloc(size * sizeof(*code->leads));
	code->listings = calloc(image->function_count + 1, sizeof(*code->listings));
	if (!code->leads || !code->listings)
		return -ENOMEM;
	for (size_t i = 0; i < image->text_count; i++)
		index_region(code, &image->text[i]);
	code->fixed_addresses = !binary__bytes(image->binary, 0, 1);
	return 0;
}

int code__open(const struct binary *binary, struct code **result)
{
	struct code *code;
	int err;

	if (binary__machine(binary) != EM_X86_64)
		return -ENOTSUP;
	code = calloc(1, sizeof(*code));
	if (!code)
		return -ENOMEM;
	err = image__load(&code->image, binary) ?: decoder__open(&code->decoder) ?: index_text(code);
	if (err) {
		code__close(code);
		return err;
	}
	*result = code;
	return 0;
}

void code__close(struct code *code)
{
	if (!code)
		return;
	for (size_t i = 0; code->listings && i < code->image.function_count; i++)
		free(code->listings[i].insns);
	free(code->listings);
	free(code->leads);
	decoder__close(code->decoder);
	image__release(&code->image);
	free(code);
}

const struct image *code__image(const struct code *code)
{
	return &code->image;
}

int code__error(const struct code *code)
{
	return code->error;
}

void *code__checked(struct code *code, void *allocation)
{
	if (!allocation)
		code->error = -ENOMEM;
	return allocation;
}

u32 code__undecoded(const struct code *code)
{
	return code->undecoded;
}

/* A function that does not decode to its very end has no instructions: none can be trusted. */
static const struct listing *decode(struct code *code, const struct range *function)
{
	struct listing *listing = &code->listings[function - code->image.functions];
	u64 size = function->end - function->start, at = 0;
	struct insn *insns;
	const u8 *bytes;
	u32 count = 0;

	if (listing->decoded || size > MAX_FUNCTION_SIZE)
		return listing;
	listing->decoded = true;
	bytes = binary__bytes(code->image.binary, function->start, size);
	insns = code__checked(code, malloc(size * sizeof(*insns)));
	while (insns && bytes && at < size &&
	       decoder__decode(code->decoder, bytes + at, size - at, function->start + at,
			       &insns[count]))
		at += insns[count++].length;
	if (!count || at != size) {
		free(insns);
		return listing;
	}
	listing->insns = realloc(insns, count * sizeof(*insns)) ?: insns;
	listing->count = count;
	return listing;
}

static const struct insn *covering(struct code *code, u64 address)
{
	const struct range *function = image__function(&code->image, address);
	const struct listing *listing = function ? decode(code, function) : NULL;
	u32 low = 0, high = listing ? listing->count : 0;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (address < listing->insns[middle].address)
			high = middle;
		else if (address >= insn__end(&listing->insns[middle]))
			low = middle + 1;
		else
			return &listing->insns[middle];
	}
	return NULL;
}

static const struct insn *match_at(struct code *code, u64 position)
{
	const struct insn *insn = covering(code, position);

	if (!insn && image__function(&code->image, position))
		code->undecoded++;
	return insn;
}

const struct insn *code__at(struct code *code, u64 address)
{
	const struct insn *insn = covering(code, address);

	return insn && insn->address == address ? insn : NULL;
}

const struct insn *code__before(struct code *code, const struct insn *insn)
{
	if (image__starts_function(&code->image, insn->address))
		return NULL;
	return insn[-1].op == OP_JUMP || insn[-1].op == OP_STOP ? NULL : insn - 1;
}

/* The slot that a PLT entry at @address jumps through. Some linkers give them no unwind entry. */
static u64 stub_slot(const struct code *code, u64 address)
{
	const u8 *start = binary__bytes(code->image.binary, address, 11), *at = start;
	s32 distance;

	if (!start)
		return 0;
	if (!memcmp(at, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
		at += 4;
	if (*at == 0xf2) /* bnd */
		at++;
	if (at[0] != 0xff || at[1] != 0x25)
		return 0;
	memcpy(&distance, at + 2, sizeof(distance));
	return address + (at - start) + 6 + distance;
}

static const struct got_slot *slot_of(const struct code *code, const struct insn *insn)
{
	u64 target = insn__target(insn);
	u64 slot = target ? stub_slot(code, target) : argument__address(&insn->to);

	return slot && insn__transfers(insn) ? table__find(&code->image.got, &slot) : NULL;
}

u64 code__callee(const struct code *code, const struct insn *insn)
{
	const struct got_slot *slot = slot_of(code, insn);

	return slot ? slot->value : insn__target(insn);
}

const char *code__import(const struct code *code, const struct insn *insn)
{
	const struct got_slot *slot = slot_of(code, insn);

	return slot ? slot->symbol : NULL;
}

u64 code__constant(const struct code *code, const struct insn *insn)
{
	u64 address = argument__address(&insn->from);

	if (insn->op == OP_LEA)
		return address;
	if (insn->op != OP_MOV && insn->op != OP_CMP)
		return 0;
	if (insn->from.kind == ARGUMENT_IMMEDIATE)
		return insn->from.value;
	return address && insn->from.size == 8 ? image__fixed_word(&code->image, address) : 0;
}

struct pending_function {
	const struct range *function;
	int depth;
};

static void enqueue(struct code *code, struct table *queue, u64 address, int depth)
{
	const struct range *function = image__function(&code->image, address);
	struct pending_function *pending;

	if (!function || depth < 0 || queue->count >= MAX_VISITED_FUNCTIONS ||
	    table__find(queue, (const void *)&function))
		return;
	pending = code__checked(code, table__get(queue, (const void *)&function));
	if (pending)
		pending->depth = depth;
}

bool code__each_within(struct code *code, u64 address, int depth, insn_visitor *visit, void *ctx)
{
	struct table queue = TABLE_OF(struct pending_function, function);
	bool done = false;

	enqueue(code, &queue, address, depth);
	for (u32 i = 0; !done && i < queue.count; i++) {
		struct pending_function at = *(struct pending_function *)table__at(&queue, i);
		const struct listing *listing = decode(code, at.function);

		for (u32 j = 0; !done && j < listing->count; j++) {
			const struct insn *insn = &listing->insns[j];

			done = visit(ctx, insn);
			if (insn__transfers(insn))
				enqueue(code, &queue, code__callee(code, insn),
					at.depth - (insn->op == OP_CALL));
		}
	}
	table__clear(&queue);
	return done;
}

/* The next lead to exactly @target after @lead; NULL starts the search. */
static const struct lead *next_lead(const struct code *code, u64 target, const struct lead *lead)
{
	u32 index = lead ? lead->next : code->buckets[bucket_of(target)];

	while (index && code->leads[index].target != target)
		index = code->leads[index].next;
	return index ? &code->leads[index] : NULL;
}

static bool each_short_source(struct code *code, u64 address, insn_visitor *visit, void *ctx)
{
	const struct insn *here = code__at(code, address), *insn = here;
	const struct listing *listing;

	if (!here)
		return false;
	listing = decode(code, image__function(&code->image, address));
	while (insn > listing->insns && address - insn->address < SHORT_JUMP_REACH)
		insn--;
	for (; insn < listing->insns + listing->count && insn->address < address + SHORT_JUMP_REACH;
	     insn++)
		if (insn->length < 5 && insn__target(insn) == address && visit(ctx, insn))
			return true;
	return false;
}

static bool each_long_source(struct code *code, u64 address, insn_visitor *visit, void *ctx)
{
	for (const struct lead *lead = NULL; (lead = next_lead(code, address, lead));) {
		const struct insn *insn = match_at(code, lead->position);

		if (insn && insn__target(insn) == address && visit(ctx, insn))
			return true;
	}
	return false;
}

bool code__each_source(struct code *code, u64 address, insn_visitor *visit, void *ctx)
{
	return each_short_source(code, address, visit, ctx) ||
	       each_long_source(code, address, visit, ctx);
}

static bool each_call_through(struct code *code, u64 slot, insn_visitor *visit, void *ctx)
{
	for (const struct lead *lead = NULL; (lead = next_lead(code, slot, lead));) {
		const struct insn *insn;
		bool in_stub = false;

		for (u64 stub = lead->position - 7; stub <= lead->position - 2; stub++) {
			if (stub_slot(code, stub) != slot)
				continue;
			in_stub = true;
			if (each_long_source(code, stub, visit, ctx))
				return true;
		}
		insn = in_stub ? NULL : match_at(code, lead->position);
		if (insn && insn__transfers(insn) && visit(ctx, insn))
			return true;
	}
	return false;
}

bool code__each_caller(struct code *code, u64 function, insn_visitor *visit, void *ctx)
{
	const struct got_slot *slot;

	table__for_each(&code->image.got, slot)
		if (slot->value == function && each_call_through(code, slot->address, visit, ctx))
			return true;
	return code__each_source(code, function, visit, ctx);
}

/* Whether the bytes before @field move, compare or call through a register other than rsp. */
static bool precedes_displacement(const u8 *field)
{
	static const u8 opcodes[] = { 0x39, 0x3b, 0x63, 0x81, 0x83, 0x8b, 0x8d, 0xff };
	bool by_r12 = (field[-2] & 0xc7) == 0x84 && field[-1] == 0x24 && (field[-4] & 0xf1) == 0x41;

	if (!by_r12 && ((field[-1] & 0xc0) != 0x80 || (field[-1] & 7) == 4))
		return false;
	return memchr(opcodes, field[-2 - by_r12], sizeof(opcodes));
}

static bool may_take(const struct code *code, const struct range *function, u64 base, u64 slot)
{
	return function && (code__may_take_address(code, *function, base) ||
			    (slot && code__may_take_address(code, *function, slot)));
}

/* A register can hold @base in a function that takes it, and in the cold part of one. */
static bool may_hold(const struct code *code, u64 position, u64 base)
{
	const struct range *function = image__function(&code->image, position);
	const struct got_slot *entry;
	u64 slot = 0;

	table__for_each(&code->image.got, entry)
		if (entry->value == base)
			slot = entry->address;
	if (may_take(code, function, base, slot))
		return true;
	if (!function || code__is_called(code, function->start))
		return false;
	for (const struct lead *lead = NULL; (lead = next_lead(code, function->start, lead));) {
		const u8 *opcode = binary__bytes(code->image.binary, lead->position - 1, 1);

		if (opcode && (*opcode == 0xe9 || (*opcode & 0xf0) == 0x80) &&
		    may_take(code, image__function(&code->image, lead->position), base, slot))
			return true;
	}
	return false;
}

static bool each_holding(struct code *code, u32 value, u64 base, insn_visitor *visit, void *ctx)
{
	for (size_t i = 0; i < code->image.text_count; i++) {
		const struct region *text = &code->image.text[i];
		const u8 *end = text->bytes + (text->range.end - text->range.start);

		for (const u8 *at = text->bytes + 4; (at = memmem(at, end - at, &value, 4)); at++) {
			u64 position = text->range.start + (at - text->bytes);
			const struct insn *insn;

			if (base && !(precedes_displacement(at) && may_hold(code, position, base)))
				continue;
			insn = match_at(code, position);

			if (insn && visit(ctx, insn))
				return true;
		}
	}
	return false;
}

bool code__each_displaced(struct code *code, u64 base, u32 displacement, insn_visitor *visit,
			  void *ctx)
{
	return each_holding(code, displacement, base, visit, ctx);
}

static bool each_relative_mention(struct code *code, u64 address, insn_visitor *visit, void *ctx)
{
	/* The distance counts from the end of the instruction, and an immediate may come first. */
	static const u8 immediate_sizes[] = { 0, 1, 2, 4 };

	for (size_t i = 0; i < ARRAY_SIZE(immediate_sizes); i++) {
		u64 target = address - immediate_sizes[i];

		for (const struct lead *lead = NULL; (lead = next_lead(code, target, lead));) {
			const struct insn *insn = match_at(code, lead->position);

			if (insn && argument__address(insn__memory(insn)) == address &&
			    visit(ctx, insn))
				return true;
		}
	}
	return false;
}

bool code__each_mention(struct code *code, u64 address, insn_visitor *visit, void *ctx)
{
	const struct got_slot *slot;

	table__for_each(&code->image.got, slot)
		if (slot->value == address &&
		    each_relative_mention(code, slot->address, visit, ctx))
			return true;
	return each_relative_mention(code, address, visit, ctx) ||
	       (code->fixed_addresses && each_holding(code, address, 0, visit, ctx));
}

bool code__may_take_address(const struct code *code, struct range function, u64 address)
{
	size_t size = function.end - function.start;
	const u8 *bytes = binary__bytes(code->image.binary, function.start, size);
	u32 value = address;

	if (code->fixed_addresses)
		return bytes && memmem(bytes, size, &value, sizeof(value));
	for (const struct lead *lead = NULL; (lead = next_lead(code, address, lead));)
		if (range__has(function, lead->position) && lead->position > function.start &&
		    bytes && (bytes[lead->position - function.start - 1] & 0xc7) == 0x05)
			return true;
	return false;
}

bool code__is_called(const struct code *code, u64 address)
{
	for (const struct lead *lead = NULL; (lead = next_lead(code, address, lead));) {
		const u8 *opcode = binary__bytes(code->image.binary, lead->position - 1, 1);

		if (opcode && *opcode == 0xe8)
			return true;
	}
	return false;
}
