// SPDX-License-Identifier: BSD-2-Clause
#include "sites/image.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_IMAGE_END (1ULL << 31)

/* The form of .eh_frame_hdr that every linker writes. */
struct frame_index {
	u8 version;
	u8 frame_encoding;
	u8 count_encoding;
	u8 table_encoding;
	s32 frame;
	u32 count;
	struct {
		s32 start;
		s32 description;
	} __attribute__((packed)) entries[];
} __attribute__((packed));

struct frame_description {
	u32 length;
	u32 common;
	s32 start; /* from this field */
	u32 size;
} __attribute__((packed));

static const u8 *data_word(const struct image *image, u64 address)
{
	for (size_t i = 0; i < image->data_count; i++) {
		const struct region *region = &image->data[i];

		if (range__has(region->range, address) && region->range.end - address >= 8)
			return region->bytes + (address - region->range.start);
	}
	return NULL;
}

u64 image__word(const struct image *image, u64 address)
{
	const u8 *bytes = data_word(image, address);
	u64 word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

u64 image__fixed_word(const struct image *image, u64 address)
{
	if (range__has(image->relro, address) || table__find(&image->got, &address))
		return image__word(image, address);
	return 0;
}

u64 image__next_word(const struct image *image, u64 address)
{
	for (size_t i = 0; i < image->data_count; i++) {
		struct range range = image->data[i].range;

		if (address < range.start)
			return range.start;
		if (address + 8 < range.end)
			return address + 8;
	}
	return 0;
}

const struct range *image__function(const struct image *image, u64 address)
{
	size_t low = 0, high = image->function_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (address < image->functions[middle].start)
			high = middle;
		else if (address >= image->functions[middle].end)
			low = middle + 1;
		else
			return &image->functions[middle];
	}
	return NULL;
}

bool image__starts_function(const struct image *image, u64 address)
{
	const struct range *function = image__function(image, address);

	return function && function->start == address;
}

static int add_region(struct image *image, const Elf64_Phdr *segment)
{
	struct range range = { segment->p_vaddr, segment->p_vaddr + segment->p_filesz };
	const u8 *bytes = binary__bytes(image->binary, range.start, segment->p_filesz);
	u64 skip = -range.start % 8;
	u8 *copy;

	if (range.start >= MAX_IMAGE_END || segment->p_memsz >= MAX_IMAGE_END ||
	    image->text_count == MAX_REGIONS || image->data_count == MAX_REGIONS)
		return -ENOEXEC;
	if (range.start + segment->p_memsz > image->end)
		image->end = range.start + segment->p_memsz;
	if (segment->p_filesz < 16)
		return 0;
	if (!bytes)
		return -ENOEXEC;
	if (segment->p_flags & PF_X)
		image->text[image->text_count++] = (struct region){ range, bytes };
	if (!(segment->p_flags & PF_W))
		return 0;
	range.start += skip;
	copy = malloc(range.end - range.start);
	if (!copy)
		return -ENOMEM;
	memcpy(copy, bytes + skip, range.end - range.start);
	image->data[image->data_count++] = (struct region){ range, copy };
	return 0;
}

static bool is_text(const struct image *image, struct range range)
{
	for (size_t i = 0; i < image->text_count; i++)
		if (range__has(image->text[i].range, range.start))
			return range.end <= image->text[i].range.end;
	return false;
}

/* The range is empty unless the description at @address is encoded as usual. */
static struct range described_range(const struct image *image, u64 address)
{
	const struct frame_description *frame =
		binary__bytes(image->binary, address, sizeof(*frame));
	struct range range = { 0 };

	if (frame && frame->common) {
		range.start = address + offsetof(struct frame_description, start) + frame->start;
		range.end = range.start + frame->size;
	}
	return is_text(image, range) ? range : (struct range){ 0 };
}

static int read_index(struct image *image, u64 address)
{
	const struct frame_index *index = binary__bytes(image->binary, address, sizeof(*index));

	if (!index || index->version != 1 || index->count_encoding != DW_EH_PE_udata4 ||
	    index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    !binary__bytes(image->binary, address,
			   sizeof(*index) + index->count * sizeof(index->entries[0])))
		return -ENOEXEC;
	image->functions = calloc(index->count + 1ULL, sizeof(*image->functions));
	if (!image->functions)
		return -ENOMEM;
	for (u32 i = 0; i < index->count; i++) {
		struct range range =
			described_range(image, address + index->entries[i].description);

		if (range.start == address + index->entries[i].start)
			image->functions[image->function_count++] = range;
	}
	return 0;
}

/* For a file that was linked without the index. */
static int read_descriptions(struct image *image)
{
	const struct frame_description *frame;
	u64 size, at = binary__section(image->binary, ".eh_frame", &size), end = at + size;

	if (!at || !binary__bytes(image->binary, at, size))
		return -ENOEXEC;
	image->functions = calloc(size / sizeof(*frame) + 1, sizeof(*image->functions));
	if (!image->functions)
		return -ENOMEM;
	for (; at + sizeof(*frame) <= end; at += sizeof(frame->length) + frame->length) {
		frame = binary__bytes(image->binary, at, sizeof(*frame));
		if (!frame || frame->length < sizeof(*frame))
			break;
		image->functions[image->function_count++] = described_range(image, at);
	}
	return 0;
}

static int by_start(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int read_functions(struct image *image, u64 frame_index)
{
	int err = frame_index ? read_index(image, frame_index) : read_descriptions(image);
	size_t count = 0;

	if (err)
		return err;
	qsort(image->functions, image->function_count, sizeof(*image->functions), by_start);
	for (size_t i = 0; i < image->function_count; i++) {
		struct range range = image->functions[i];

		if (range.start < range.end &&
		    (!count || range.start >= image->functions[count - 1].end))
			image->functions[count++] = range;
	}
	image->function_count = count;
	return 0;
}

static int relocate(void *ctx, const struct relocation *relocation)
{
	struct image *image = ctx;
	u8 *word = (u8 *)data_word(image, relocation->address);
	struct got_slot *slot;

	if (!word)
		return 0;
	memcpy(word, &relocation->value, sizeof(relocation->value));
	if (!relocation->symbol ||
	    (relocation->type != R_X86_64_GLOB_DAT && relocation->type != R_X86_64_JUMP_SLOT))
		return 0;
	slot = table__get(&image->got, &relocation->address);
	if (!slot)
		return -ENOMEM;
	slot->value = relocation->value;
	slot->symbol = relocation->symbol;
	return 0;
}

int image__load(struct image *image, const struct binary *binary)
{
	size_t count;
	const Elf64_Phdr *segments = binary__segments(binary, &count);
	u64 frame_index = 0;
	int err = 0;

	*image = (struct image){ .binary = binary, .got = TABLE_OF(struct got_slot, address) };
	for (const Elf64_Phdr *segment = segments; !err && segment < segments + count; segment++) {
		if (segment->p_type == PT_LOAD)
			err = add_region(image, segment);
		else if (segment->p_type == PT_GNU_EH_FRAME)
			frame_index = segment->p_vaddr;
		else if (segment->p_type == PT_GNU_RELRO)
			image->relro = (struct range){ segment->p_vaddr,
						       segment->p_vaddr + segment->p_memsz };
	}
	if (!err)
		err = read_functions(image, frame_index);
	return err ?: binary__each_relocation(binary, relocate, image);
}

void image__release(struct image *image)
{
	for (size_t i = 0; i < image->data_count; i++)
		free((void *)image->data[i].bytes);
	table__clear(&image->got);
	free(image->functions);
}
