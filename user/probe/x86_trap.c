/* SPDX-License-Identifier: BSD-2-Clause */
#include "probe/x86_trap.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "cookie.h"
#include "probe/link.h"
#include "util/clock.h"
#include "util/log.h"

#define ROUNDS 8
#define HITS_PER_ROUND 64

/* It starts with a jump, which the kernel emulates like those that we probe in CPython. */
void trap_specimen(void);
__asm__(".pushsection .text\n"
	"trap_specimen: jmp 1f\n"
	"1: ret\n"
	".popsection");

/* The first object is the program itself. */
static int find_specimen(struct dl_phdr_info *program, size_t size, void *offset)
{
	u64 address = (u64)trap_specimen - program->dlpi_addr;

	(void)size;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*(u64 *)offset = address - segment->p_vaddr + segment->p_offset;
	}
	return 1;
}

int measure_trap(const struct bpf_program *program, u64 *trap_ns)
{
	union cookie idle = { .kind = SITE_IDLE };
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC), err;
	struct link *link;
	u64 offset = 0;

	if (self < 0)
		return log_fail(-errno, "cannot open /proc/self/exe: %m; is /proc mounted?");
	dl_iterate_phdr(find_specimen, &offset);
	err = link__attach(program, getpid(), self, &offset, &idle.bits, 1, &link);
	close(self);
	if (err)
		return err;
	*trap_ns = ~0ULL;
	for (int round = 0; round < ROUNDS; round++) {
		u64 start = now_ns(), each;

		for (int hit = 0; hit < HITS_PER_ROUND; hit++)
			trap_specimen();
		each = (now_ns() - start) / HITS_PER_ROUND;
		if (each < *trap_ns)
			*trap_ns = each;
	}
	link__close(link);
	return 0;
}
