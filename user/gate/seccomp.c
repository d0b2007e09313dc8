// SPDX-License-Identifier: BSD-2-Clause
#include "gate/seccomp.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "filter_copy.h"
#include "seccomp.skel.h"
#include "target/procfs.h"

struct machine {
	u32 a;
	u32 x;
	u32 memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, const struct sock_filter *insn,
		 const struct seccomp_data *call, u32 *value)
{
	switch (BPF_MODE(insn->code)) {
	case BPF_ABS:
		if (insn->k > sizeof(*call) - sizeof(*value))
			return false;
		memcpy(value, (const char *)call + insn->k, sizeof(*value));
		return true;
	case BPF_IMM:
		*value = insn->k;
		return true;
	case BPF_LEN:
		*value = sizeof(*call);
		return true;
	case BPF_MEM:
		*value = machine->memory[insn->k % BPF_MEMWORDS];
		return true;
	default:
		return false;
	}
}

static bool compute(u32 operation, u32 *a, u32 b)
{
	/* clang-format off */
	switch (operation) {
	case BPF_ADD: *a += b; return true;
	case BPF_SUB: *a -= b; return true;
	case BPF_MUL: *a *= b; return true;
	case BPF_DIV: *a /= b ?: 1; return b;
	case BPF_OR:  *a |= b; return true;
	case BPF_AND: *a &= b; return true;
	case BPF_XOR: *a ^= b; return true;
	case BPF_LSH: *a <<= b % 32; return true;
	case BPF_RSH: *a >>= b % 32; return true;
	case BPF_NEG: *a = -*a; return true;
	default: return false;
	}
	/* clang-format on */
}

static u32 jump_distance(const struct sock_filter *insn, u32 a, u32 b)
{
	u32 test = BPF_OP(insn->code);
	bool holds = test == BPF_JEQ   ? a == b
		     : test == BPF_JGT ? a > b
		     : test == BPF_JGE ? a >= b
				       : a & b;

	if (test == BPF_JA)
		return insn->k;
	return holds ? insn->jt : insn->jf;
}

u32 seccomp__run(const struct sock_filter *code, u32 length, const struct seccomp_data *call)
{
	struct machine machine = { 0 };
	bool valid = true;

	for (u64 at = 0; valid && at < length; at++) {
		const struct sock_filter *insn = &code[at];
		u32 operand = BPF_SRC(insn->code) == BPF_X ? machine.x : insn->k;

		switch (BPF_CLASS(insn->code)) {
		case BPF_LD:
			valid = load(&machine, insn, call, &machine.a);
			break;
		case BPF_LDX:
			valid = load(&machine, insn, call, &machine.x);
			break;
		case BPF_ST:
			machine.memory[insn->k % BPF_MEMWORDS] = machine.a;
			break;
		case BPF_STX:
			machine.memory[insn->k % BPF_MEMWORDS] = machine.x;
			break;
		case BPF_ALU:
			valid = compute(BPF_OP(insn->code), &machine.a, operand);
			break;
		case BPF_JMP:
			at += jump_distance(insn, machine.a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(insn->code) == BPF_A ? machine.a : insn->k;
		default:
			if (BPF_MISCOP(insn->code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return SECCOMP_RET_KILL_PROCESS;
}

/* A bit for each SECCOMP_MODE_ that some thread is in. */
static int modes_of(pid_t pid)
{
	const struct dirent *entry;
	char path[32];
	int modes = 0;
	DIR *threads;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	if (!threads)
		return -ESRCH;
	while ((entry = readdir(threads))) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
		u64 mode;

		if (thread && !procfs__status(thread, "Seccomp", 10, &mode))
			modes |= 1 << (mode & 3);
	}
	closedir(threads);
	return modes;
}

static int copy_filters(struct seccomp_bpf *bpf, pid_t pid)
{
	union bpf_iter_link_info threads = { .task.pid = pid };
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &threads,
		    .link_info_len = sizeof(threads));
	char nothing;
	int fd, err;

	bpf->links.copy_filters = bpf_program__attach_iter(bpf->progs.copy_filters, &options);
	if (!bpf->links.copy_filters)
		return -errno;
	fd = bpf_iter_create(bpf_link__fd(bpf->links.copy_filters));
	if (fd < 0)
		return fd;
	err = read(fd, &nothing, sizeof(nothing)) < 0 ? -errno : 0;
	close(fd);
	return err ?: bpf->bss->incomplete ? -ENODATA : 0;
}

static bool is_harmless(u32 verdict)
{
	u32 action = verdict & SECCOMP_RET_ACTION_FULL;

	/* An error of 0 would look like a call that has not returned yet. */
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
	       (action == SECCOMP_RET_ERRNO && verdict & SECCOMP_RET_DATA);
}

static int run_all(struct seccomp_bpf *bpf, const struct seccomp_data *calls, size_t count)
{
	struct filter_copy *filter = &bpf->bss->scratch;
	int map = bpf_map__fd(bpf->maps.filters);
	const u64 *previous = NULL;
	u64 key;

	for (; !bpf_map_get_next_key(map, previous, &key); previous = &key) {
		if (bpf_map_lookup_elem(map, &key, filter) || filter->length > BPF_MAXINSNS)
			return -ENODATA;
		for (size_t i = 0; i < count; i++)
			if (!is_harmless(seccomp__run(filter->code, filter->length, &calls[i])))
				return 0;
	}
	return previous ? 1 : -ENODATA;
}

int seccomp__tolerates(pid_t pid, const struct seccomp_data *calls, size_t count)
{
	int modes = modes_of(pid), result;
	struct seccomp_bpf *bpf;

	if (modes < 0)
		return modes;
	if (modes & 1 << SECCOMP_MODE_STRICT)
		return 0;
	if (!(modes & 1 << SECCOMP_MODE_FILTER))
		return 1;
	bpf = seccomp_bpf__open_and_load();
	if (!bpf)
		return -errno;
	result = copy_filters(bpf, pid) ?: run_all(bpf, calls, count);
	seccomp_bpf__destroy(bpf);
	return result;
}
