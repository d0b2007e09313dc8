// SPDX-License-Identifier: BSD-2-Clause
/* Deaths that no test of the tracer announces: the entries of destructors. */
#include <string.h>

#include "sites/finder.h"

#define MAX_BASIC_SIZE (1U << 20)

/* PyType_Spec and PyType_Slot, which are in the stable ABI. */
#define SPEC_SLOTS 24
#define SLOT_SIZE 16
#define SLOT_DEALLOC 52
#define MAX_SLOT 127

static bool add_destructor(struct finder *finder, u64 function, u8 object)
{
	struct site site = { .meaning = { .kind = SITE_DEATH, .first = register_operand(object) } };

	return image__starts_function(finder->image, function) &&
	       site_near(finder->code, function, &site) && finder__add(finder, &site);
}

static bool is_type_name(const struct finder *finder, u64 address)
{
	const char *name = address ? binary__string(finder->binary, address) : NULL;
	size_t length = 0;

	while (name && name[length] >= ' ' && name[length] <= '~')
		length++;
	return length && !name[length];
}

/* Types of built-in modules may leave their own type to be filled in, and count themselves once. */
static bool has_type_header(const struct finder *finder, u64 type, u64 type_type)
{
	const struct image *image = finder->image;
	s32 type_offset = finder->layout->object_type;
	u64 meta = image__word(image, type + type_offset);
	u64 count = image__word(image, type + (finder->layout->free_threaded ? 8 : 0));
	u64 usual = image__word(image, type_type + (finder->layout->free_threaded ? 8 : 0));

	return meta ? meta == type_type : count == 1 || count == usual;
}

static u64 static_destructor(const struct finder *finder, u64 type, u64 type_type)
{
	const struct py_layout *layout = finder->layout;
	const struct image *image = finder->image;

	if (!has_type_header(finder, type, type_type) ||
	    image__word(image, type + layout->var_size) ||
	    image__word(image, type + layout->type_basicsize) > MAX_BASIC_SIZE ||
	    image__word(image, type + layout->type_itemsize) > MAX_BASIC_SIZE ||
	    !is_type_name(finder, image__word(image, type + layout->type_name)))
		return 0;
	return image__word(image, type + layout->type_dealloc);
}

static u64 specified_destructor(const struct finder *finder, u64 spec)
{
	const struct image *image = finder->image;
	u64 slots = image__word(image, spec + SPEC_SLOTS), destructor = 0, id;

	for (int i = 0; slots && (id = image__word(image, slots)); i++, slots += SLOT_SIZE) {
		if (id > MAX_SLOT || i > MAX_SLOT)
			return 0;
		if (id == SLOT_DEALLOC)
			destructor = image__word(image, slots + 8);
	}
	return destructor && is_type_name(finder, image__word(image, spec)) ? destructor : 0;
}

static void add_declared_destructors(struct finder *finder)
{
	u64 type_type = binary__symbol(finder->binary, "PyType_Type");
	/* A few types name this as their destructor, but most of what it frees is no object. */
	u64 plain_free = binary__symbol(finder->binary, "PyObject_Free");

	for (u64 at = 0; (at = image__next_word(finder->image, at));) {
		u64 destructor = static_destructor(finder, at, type_type)
					 ?: specified_destructor(finder, at);

		if (destructor && destructor != plain_free)
			add_destructor(finder, destructor, RDI);
	}
}

static bool reads_field(void *ctx, const struct insn *insn)
{
	const s32 *offset = ctx;
	const struct argument *memory = insn__memory(insn);

	return argument__is_plain(memory) && memory->reg != RSP && memory->value == *offset;
}

/* Of the functions that a new class is given, it alone names itself and looks at tp_del. */
static bool add_if_subtype_dealloc(void *ctx, const struct insn *insn)
{
	struct finder *finder = ctx;
	u64 address = code__constant(finder->code, insn);
	const struct range *function = image__function(finder->image, address);
	s32 field = finder->layout->type_del;

	return function && function->start == address && insn->op != OP_CMP &&
	       code__may_take_address(finder->code, *function, address) &&
	       code__each_within(finder->code, address, 0, reads_field, &field) &&
	       add_destructor(finder, address, RDI);
}

static int add_subtype_dealloc(struct finder *finder)
{
	u64 maker = binary__symbol(finder->binary, "PyType_FromModuleAndSpec");

	if (code__each_within(finder->code, maker, 1, add_if_subtype_dealloc, finder))
		return 0;
	return finder__refuse("the destructor of class instances");
}

static bool is_death_site(void *ctx, const struct insn *insn)
{
	const struct finder *finder = ctx;
	const struct site *site = table__find(&finder->found, &insn->address);

	return site && site->meaning.kind == SITE_DEATH;
}

struct call_search {
	const struct code *code;
	u64 callee;
};

static bool is_call_to(void *ctx, const struct insn *insn)
{
	const struct call_search *search = ctx;

	return code__callee(search->code, insn) == search->callee;
}

/* From 3.14 an object can be put off before the tracer hears of it, and some releases never tell.
 */
static bool cover_trashcan(struct finder *finder)
{
	const struct binary *binary = finder->binary;
	u64 destroy = binary__symbol(binary, "_PyTrash_thread_destroy_chain");
	struct call_search deposit = {
		finder->code,
		binary__symbol(binary, "_PyTrash_thread_deposit_object"),
	};

	if (code__each_within(finder->code, destroy, 0, is_death_site, finder))
		return true;
	return add_destructor(finder, deposit.callee, RSI) &&
	       code__each_within(finder->code, binary__symbol(binary, "_Py_Dealloc"), 0, is_call_to,
				 &deposit);
}

static bool has_jit(const struct binary *binary)
{
	static const char variable[] = "PYTHON_JIT";
	size_t count;
	const Elf64_Phdr *segments = binary__segments(binary, &count);

	for (size_t i = 0; i < count; i++) {
		const void *bytes =
			binary__bytes(binary, segments[i].p_vaddr, segments[i].p_filesz);

		if (bytes && segments[i].p_type == PT_LOAD && !(segments[i].p_flags & PF_W) &&
		    memmem(bytes, segments[i].p_filesz, variable, sizeof(variable)))
			return true;
	}
	return false;
}

int find_deaths(struct finder *finder)
{
	const struct py_layout *layout = finder->layout;

	finder->sites->has_jit = layout->minor >= 13 && has_jit(finder->binary);

	/* Before 3.13.3 the evaluation loop calls destructors without telling the tracer. */
	if (layout->minor > 13 || (layout->minor == 13 && layout->micro >= 3)) {
		finder->sites->all_deaths = (layout->minor == 13 || cover_trashcan(finder)) &&
					    !finder->sites->unexplained;
		return 0;
	}
	add_declared_destructors(finder);
	add_destructor(finder, binary__symbol(finder->binary, "_PyFloat_ExactDealloc"), RDI);
	add_destructor(finder, binary__symbol(finder->binary, "_PyUnicode_ExactDealloc"), RDI);
	return add_subtype_dealloc(finder);
}
