// SPDX-License-Identifier: BSD-2-Clause
#include "target/binary.h"

#include <errno.h>
#include <libelf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 64
#define PAGE_MASK_4K (~4095ULL)

struct binary {
	struct binary *next;
	int users;
	struct stat status;
	int fd;
	Elf *elf;
	const u8 *file;
	size_t file_size;
	int machine;
	Elf64_Phdr segments[MAX_SEGMENTS];
	size_t segment_count;
	const Elf64_Sym *symbols;
	size_t symbol_count;
	size_t symbol_section;
	const char *names;
	size_t names_size;
};

/* A hundred workers of one service share one mapping, which would else count a hundred times. */
static struct binary *open_binaries;
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;

/* NULL unless the section lies within the file and is aligned. */
static const void *section_bytes(const struct binary *binary, const Elf64_Shdr *header,
				 size_t alignment)
{
	if (!header || header->sh_offset > binary->file_size ||
	    header->sh_size > binary->file_size - header->sh_offset ||
	    header->sh_offset % alignment)
		return NULL;
	return binary->file + header->sh_offset;
}

static int read_headers(struct binary *binary)
{
	const Elf64_Ehdr *header = elf64_getehdr(binary->elf);
	const Elf64_Phdr *segments;
	size_t count;

	if (!header || header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_phoff % 8 ||
	    header->e_shoff % 8 || elf_getphdrnum(binary->elf, &count) || count > MAX_SEGMENTS)
		return -ENOEXEC;
	segments = elf64_getphdr(binary->elf);
	binary->file = (const u8 *)elf_rawfile(binary->elf, &binary->file_size);
	if (!segments || !binary->file)
		return -ENOEXEC;
	memcpy(binary->segments, segments, count * sizeof(*segments));
	binary->segment_count = count;
	binary->machine = header->e_machine;
	return 0;
}

static void read_symbols(struct binary *binary)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section), *names;

		if (!header || header->sh_type != SHT_DYNSYM)
			continue;
		names = elf64_getshdr(elf_getscn(binary->elf, header->sh_link));
		binary->names = section_bytes(binary, names, 1);
		binary->symbols = section_bytes(binary, header, _Alignof(Elf64_Sym));
		if (!binary->symbols || !binary->names || !names->sh_size ||
		    binary->names[names->sh_size - 1])
			return;
		binary->names_size = names->sh_size;
		binary->symbol_count = header->sh_size / sizeof(Elf64_Sym);
		binary->symbol_section = elf_ndxscn(section);
		return;
	}
}

static void destroy(struct binary *binary)
{
	elf_end(binary->elf);
	close(binary->fd);
	free(binary);
}

static int load(int fd, const struct stat *status, struct binary **result)
{
	struct binary *binary = calloc(1, sizeof(*binary));
	int err;

	if (!binary) {
		close(fd);
		return -ENOMEM;
	}
	binary->fd = fd;
	elf_version(EV_CURRENT);
	binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	err = read_headers(binary);
	if (err) {
		destroy(binary);
		return err;
	}
	read_symbols(binary);
	binary->status = *status;
	binary->next = open_binaries;
	*result = open_binaries = binary;
	return 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino && a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
	       a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
	       a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

int binary__open(int fd, struct binary **result)
{
	struct stat status = { 0 };
	struct binary *binary;
	int err = 0;

	fstat(fd, &status);
	pthread_mutex_lock(&open_lock);
	for (binary = open_binaries; binary && !is_same_file(&binary->status, &status);)
		binary = binary->next;
	if (binary)
		close(fd);
	else
		err = load(fd, &status, &binary);
	if (!err) {
		binary->users++;
		*result = binary;
	}
	pthread_mutex_unlock(&open_lock);
	return err;
}

void binary__close(struct binary *binary)
{
	struct binary **link = &open_binaries;

	if (!binary)
		return;
	pthread_mutex_lock(&open_lock);
	if (!--binary->users) {
		while (*link != binary)
			link = &(*link)->next;
		*link = binary->next;
		destroy(binary);
	}
	pthread_mutex_unlock(&open_lock);
}

int binary__fd(const struct binary *binary)
{
	return binary->fd;
}

int binary__machine(const struct binary *binary)
{
	return binary->machine;
}

const Elf64_Phdr *binary__segments(const struct binary *binary, size_t *count)
{
	*count = binary->segment_count;
	return binary->segments;
}

u64 binary__section(const struct binary *binary, const char *name, u64 *size)
{
	size_t names;

	*size = 0;
	if (elf_getshdrstrndx(binary->elf, &names))
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const char *own = header ? elf_strptr(binary->elf, names, header->sh_name) : NULL;

		if (own && !strcmp(own, name)) {
			*size = header->sh_size;
			return header->sh_addr;
		}
	}
	return 0;
}

static const char *symbol_name(const struct binary *binary, const Elf64_Sym *symbol)
{
	return symbol->st_name < binary->names_size ? binary->names + symbol->st_name : "";
}

static const Elf64_Sym *find_symbol(const struct binary *binary, const char *name)
{
	for (size_t i = 1; i < binary->symbol_count; i++) {
		const Elf64_Sym *symbol = &binary->symbols[i];

		if (symbol->st_shndx != SHN_UNDEF && !strcmp(symbol_name(binary, symbol), name))
			return symbol;
	}
	return NULL;
}

u64 binary__symbol(const struct binary *binary, const char *name)
{
	const Elf64_Sym *symbol = find_symbol(binary, name);

	return symbol ? symbol->st_value : 0;
}

u64 binary__symbol_value_address(const struct binary *binary, const char *name)
{
	const Elf64_Sym *symbol = find_symbol(binary, name);
	const Elf64_Shdr *table = elf64_getshdr(elf_getscn(binary->elf, binary->symbol_section));

	if (!symbol || !table)
		return 0;
	return table->sh_addr + (symbol - binary->symbols) * sizeof(*symbol) +
	       offsetof(Elf64_Sym, st_value);
}

/* The file's bytes from @address to the end of their segment, or of a truncated file. */
static const u8 *bytes_from(const struct binary *binary, u64 address, size_t *available)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];
		u64 size, within = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || address < segment->p_vaddr ||
		    segment->p_offset > binary->file_size)
			continue;
		size = binary->file_size - segment->p_offset;
		if (size > segment->p_filesz)
			size = segment->p_filesz;
		if (within < size) {
			*available = size - within;
			return binary->file + segment->p_offset + within;
		}
	}
	return NULL;
}

const void *binary__bytes(const struct binary *binary, u64 address, size_t size)
{
	size_t available;
	const u8 *bytes = bytes_from(binary, address, &available);

	return bytes && size <= available ? bytes : NULL;
}

const char *binary__string(const struct binary *binary, u64 address)
{
	size_t available;
	const u8 *bytes = bytes_from(binary, address, &available);

	return bytes && memchr(bytes, 0, available) ? (const char *)bytes : NULL;
}

s64 binary__file_offset(const struct binary *binary, u64 address)
{
	const u8 *bytes = binary__bytes(binary, address, 1);

	return bytes ? bytes - binary->file : -EFAULT;
}

u64 binary__bias(const struct binary *binary, u64 start, u64 offset)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    offset >= (segment->p_offset & PAGE_MASK_4K) &&
		    offset < segment->p_offset + segment->p_filesz)
			return start - (segment->p_vaddr - segment->p_offset + offset);
	}
	return start - offset;
}

static struct relocation resolve(const struct binary *binary, const Elf64_Rela *entry)
{
	size_t index = ELF64_R_SYM(entry->r_info);
	struct relocation relocation = {
		.address = entry->r_offset,
		.type = ELF64_R_TYPE(entry->r_info),
		.value = index ? 0 : entry->r_addend,
	};

	if (index && index < binary->symbol_count) {
		const Elf64_Sym *symbol = &binary->symbols[index];

		relocation.symbol = symbol_name(binary, symbol);
		if (symbol->st_shndx != SHN_UNDEF)
			relocation.value = symbol->st_value + entry->r_addend;
	}
	return relocation;
}

int binary__each_relocation(const struct binary *binary,
			    int (*visit)(void *ctx, const struct relocation *relocation), void *ctx)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const Elf64_Rela *entries = section_bytes(binary, header, _Alignof(Elf64_Rela));

		if (!entries || header->sh_type != SHT_RELA ||
		    header->sh_link != binary->symbol_section)
			continue;
		for (size_t i = 0; i < header->sh_size / sizeof(*entries); i++) {
			struct relocation relocation = resolve(binary, &entries[i]);
			int err = visit(ctx, &relocation);

			if (err)
				return err;
		}
	}
	return 0;
}
