// SPDX-License-Identifier: BSD-2-Clause
#include "target/native.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target/binary.h"
#include "util/table.h"

enum {
	DWARF_RBP = 6,
	DWARF_RSP = 7
};

struct library {
	u64 start; /* of its code */
	u64 end;
	u64 bias;
	char *path;
	Dwfl *dwfl;
	Dwfl_Module *module;
};

/* How to get from an instruction to its function's caller. */
struct unwind_rule {
	int base; /* the register from which the frame is found; 0 if it cannot be */
	s64 frame_offset;
	s64 saved_rbp; /* from the frame; 0 if the register is untouched */
};

struct location {
	struct native_place place;
	Dwfl_Module *module;
	struct unwind_rule rule;
	bool line_sought;
};

struct cached_location {
	u64 address;
	struct location *location;
};

struct native {
	const struct process *process;
	struct table libraries;
	struct table locations;
};

/* Looks in /usr/lib/debug alone. libdw's standard search would also go to the network. */
static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };

static void open_library(struct library *library, int fd, const struct mapping *mapping)
{
	struct binary *binary;

	if (binary__open(fd, &binary))
		return;
	library->bias = binary__bias(binary, mapping->start, mapping->offset);
	fd = fcntl(binary__fd(binary), F_DUPFD_CLOEXEC, 0);
	binary__close(binary);
	if (fd < 0)
		return;

	library->dwfl = dwfl_begin(&callbacks);
	library->module = dwfl_report_elf(library->dwfl, mapping->path, mapping->path, fd, 0, true);
	if (!library->module)
		close(fd);
	dwfl_report_end(library->dwfl, NULL, NULL);
}

static void add_new_libraries(struct native *native)
{
	struct mapping *mappings;
	int count = process__mappings(native->process, &mappings);

	for (int i = 0; i < count; i++) {
		const struct mapping *mapping = &mappings[i];

		if (!mapping->executable || !mapping->inode)
			continue;
		struct library *library = table__get(&native->libraries, &mapping->start);

		if (!library || library->end)
			continue;
		library->end = mapping->end;
		library->bias = mapping->start - mapping->offset;
		library->path = strdup(mapping->path);

		int fd = process__open_mapped(native->process, mapping);

		if (fd >= 0)
			open_library(library, fd, mapping);
	}
	if (count >= 0)
		mappings__free(mappings, count);
}

static const struct library *library_at(const struct native *native, u64 address)
{
	const struct library *library;

	table__for_each(&native->libraries, library)
		if (address >= library->start && address < library->end)
			return library;
	return NULL;
}

static char *function_at(Dwfl_Module *module, u64 address)
{
	GElf_Off within;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL);

	/* In a stripped file the nearest symbol is usually some other function's. */
	if (!name || within >= symbol.st_size)
		return NULL;
	/* The compiler's suffixes, such as .cold and .lto_priv.0, mean nothing in the source. */
	return strndup(name, strcspn(name, ".@"));
}

static struct unwind_rule rule_at(Dwfl_Module *module, u64 address)
{
	struct unwind_rule rule = { 0 };
	Dwarf_Op *ops, scratch[3];
	Dwarf_Frame *frame;
	Dwarf_Addr bias;
	size_t count;
	Dwarf_CFI *cfi = dwfl_module_eh_cfi(module, &bias);

	if (!cfi || dwarf_cfi_addrframe(cfi, address - bias, &frame))
		return rule;
	if (!dwarf_frame_cfa(frame, &ops, &count) && count == 1 && ops->atom == DW_OP_bregx) {
		rule.base = (int)ops->number;
		rule.frame_offset = (s64)ops->number2;
	}
	if (!dwarf_frame_register(frame, DWARF_RBP, scratch, &ops, &count) && count == 2 &&
	    ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
		rule.saved_rbp = (s64)ops[1].number;
	free(frame);
	return rule;
}

static void describe(struct native *native, struct location *location, u64 address)
{
	const struct library *library = library_at(native, address);

	if (!library) {
		add_new_libraries(native);
		library = library_at(native, address);
	}
	location->place.address = address;
	if (!library)
		return;
	location->place.library = library->path;
	location->place.offset = address - library->bias;
	location->module = library->module;
	if (library->module) {
		location->place.function = function_at(library->module, location->place.offset);
		location->rule = rule_at(library->module, location->place.offset);
	}
}

static struct location *location_at(struct native *native, u64 address)
{
	struct cached_location *cached = table__get(&native->locations, &address);

	if (cached && !cached->location) {
		cached->location = calloc(1, sizeof(*cached->location));
		if (cached->location)
			describe(native, cached->location, address);
	}
	return cached ? cached->location : NULL;
}

static bool read_stack(const struct native_stack *stack, u64 address, u64 *value)
{
	u64 offset = address - stack->stack_pointer;

	if (offset >= stack->size || stack->size - offset < sizeof(*value))
		return false;
	memcpy(value, (const char *)stack->memory + offset, sizeof(*value));
	return true;
}

int native__unwind(struct native *native, const struct native_stack *stack,
		   struct native_place **places, int max)
{
	u64 next = stack->instruction, rsp = stack->stack_pointer, rbp = stack->frame_pointer;
	int count = 0;

	while (count < max) {
		/* One byte back is inside the instruction that ran, or inside the call. */
		struct location *location = location_at(native, next - 1);

		if (!location)
			break;
		places[count++] = &location->place;

		const struct unwind_rule *rule = &location->rule;

		if (rule->base != DWARF_RSP && rule->base != DWARF_RBP)
			break;
		rsp = (rule->base == DWARF_RSP ? rsp : rbp) + rule->frame_offset;
		if (!read_stack(stack, rsp - sizeof(next), &next))
			break;
		if (rule->saved_rbp)
			read_stack(stack, rsp + rule->saved_rbp, &rbp);
	}
	return count;
}

/* Py_INCREF is inlined, so the plain answer is a line of object.h. Find the line that used it. */
static bool find_inlining_line(Dwarf_Die *unit, u64 address, struct native_place *place)
{
	Dwarf_Die *scopes = NULL, *parents = NULL, *outermost = NULL;
	int count = dwarf_getscopes(unit, address, &scopes);
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	bool found;

	count = count > 0 ? dwarf_getscopes_die(scopes, &parents) : 0;
	for (int i = 0; i < count; i++)
		if (dwarf_tag(&parents[i]) == DW_TAG_inlined_subroutine)
			outermost = &parents[i];
	found = outermost && !dwarf_getsrcfiles(unit, &files, NULL) &&
		!dwarf_formudata(dwarf_attr(outermost, DW_AT_call_file, &attribute), &file) &&
		!dwarf_formudata(dwarf_attr(outermost, DW_AT_call_line, &attribute), &line);
	if (found) {
		place->file = dwarf_filesrc(files, file, NULL, NULL);
		place->line = (int)line;
	}
	free(scopes);
	free(parents);
	return found;
}

void native__find_line(struct native *native, struct native_place *place)
{
	struct location *location = location_at(native, place->address);
	Dwarf_Addr bias;

	if (!location || !location->module || location->line_sought)
		return;
	location->line_sought = true;

	Dwarf_Die *unit = dwfl_module_addrdie(location->module, place->offset, &bias);

	if (unit && !find_inlining_line(unit, place->offset - bias, place))
		place->file = dwfl_lineinfo(dwfl_module_getsrc(location->module, place->offset),
					    NULL, &place->line, NULL, NULL, NULL);
}

struct native *native__new(const struct process *process)
{
	struct native *native = calloc(1, sizeof(*native));

	if (!native)
		return NULL;
	native->process = process;
	native->libraries = TABLE_OF(struct library, start);
	native->locations = TABLE_OF(struct cached_location, address);
	add_new_libraries(native);
	return native;
}

void native__free(struct native *native)
{
	struct cached_location *cached;
	struct library *library;

	if (!native)
		return;
	table__for_each(&native->locations, cached) {
		if (cached->location)
			free((char *)cached->location->place.function);
		free(cached->location);
	}
	table__for_each(&native->libraries, library) {
		dwfl_end(library->dwfl);
		free(library->path);
	}
	table__clear(&native->locations);
	table__clear(&native->libraries);
	free(native);
}
