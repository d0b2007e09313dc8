/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Site discovery on a damaged copy of $FUZZ_PYTHON, by default the system's. An input is a list of
 * edits, aimed at the parts that discovery reads, as few of a binary's millions of bytes matter.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "python/interpreter.h"
#include "sites/sites.h"
#include "util/log.h"

#define SITE_REACH 128
#define TRUNCATE 255

struct edit {
	u8 aim;
	u8 length;
	u16 site;
	u32 offset;
	u8 bytes[8];
};

static const char *const sections[] = { ".dynsym",   ".dynstr",	      ".rela.dyn", ".rela.plt",
					".eh_frame", ".eh_frame_hdr", ".data" };

static struct interpreter *python;
static struct sites *true_sites;
static const u8 *original;
static size_t original_size;

static void check(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "failed: %s\n", what);
	abort();
}

static void ignore(void *ctx, const char *message)
{
	(void)ctx;
	(void)message;
}

int LLVMFuzzerInitialize(void)
{
	struct stat file;
	char command[512];
	FILE *child;
	int pid;

	snprintf(command, sizeof(command), "exec '%s' -c 'import os, time; %s'",
		 getenv("FUZZ_PYTHON") ?: "/usr/bin/python3",
		 "print(os.getpid(), flush=True); time.sleep(60)");
	child = popen(command, "r");
	check(child && fscanf(child, "%d", &pid) == 1, "starting Python");
	check(!interpreter__open(pid, &python), "finding Python");
	kill(pid, SIGKILL);
	pclose(child);
	check(!sites__find(python->binary, &python->layout, &true_sites), "the undamaged file");
	check(!fstat(binary__fd(python->binary), &file), "fstat");
	original_size = file.st_size;
	original = mmap(NULL, original_size, PROT_READ, MAP_PRIVATE, binary__fd(python->binary), 0);
	check(original != MAP_FAILED, "mmap");
	log_redirect(ignore, NULL);
	return 0;
}

static u64 place_of(const struct edit *edit)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)original;
	const struct site *site = &true_sites->list[edit->site % true_sites->count];
	size_t aim = edit->aim % 32;
	u64 address, size;

	if (aim < ARRAY_SIZE(sections)) {
		address = binary__section(python->binary, sections[aim], &size);
		/* The start of a table says the most. */
		address += edit->offset % (edit->site % 2 ? size + 1 : 16);
	} else if (aim == 8) {
		return edit->offset % (header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr));
	} else if (aim == 9) {
		return header->e_shoff + edit->offset % (header->e_shnum * sizeof(Elf64_Shdr));
	} else {
		address = aim % 2 && site->guard.call ? site->guard.call : site->address;
		address += edit->offset % SITE_REACH - SITE_REACH / 2ULL;
	}
	return binary__file_offset(python->binary, address);
}

static int damaged_copy(const u8 *data, size_t size)
{
	int fd = memfd_create("python", 0);
	struct edit edit;

	check(write(fd, original, original_size) == (ssize_t)original_size, "copying the file");
	for (; size >= sizeof(edit); data += sizeof(edit), size -= sizeof(edit)) {
		memcpy(&edit, data, sizeof(edit));
		if (edit.aim == TRUNCATE)
			check(!ftruncate(fd, (off_t)(edit.offset % original_size)), "ftruncate");
		else if (place_of(&edit) < original_size)
			check(pwrite(fd, edit.bytes, edit.length % 8 + 1, (off_t)place_of(&edit)) >
				      0,
			      "pwrite");
	}
	return fd;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct sites *sites = NULL;
	struct binary *binary;

	if (binary__open(damaged_copy(data, size), &binary))
		return 0;
	sites__find_with(binary, &python->layout, SITES_BUFFERS, &sites);
	for (size_t i = 0; sites && i < sites->count; i++) {
		check(binary__file_offset(binary, sites->list[i].address) >= 0,
		      "a site is in the file");
		check(!i || sites->list[i - 1].address < sites->list[i].address,
		      "sites are distinct");
	}
	sites__free(sites);
	binary__close(binary);
	return 0;
}
