// SPDX-License-Identifier: BSD-2-Clause
#include "gate/bootstrap.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <zlib.h>

#include "gate/resident/boot.h"
#include "gate/seccomp.h"
#include "gate/setup.h"
#include "util/log.h"

#define BOOT_MAGIC 0x736a626fULL /* "objs" */
#define PAGE_BYTES 4096ULL
#define MAX_BOOT_BYTES 224
#define MAX_STEPS 120
#define REACH (2040LL << 20)	    /* of a 32-bit displacement, less a margin */
#define STACK_MARGIN (512ULL << 20) /* that the main thread's stack may still grow into */

_Static_assert(offsetof(struct boot_record, base) == RECORD_BASE &&
		       offsetof(struct boot_record, tracer) == RECORD_TRACER &&
		       offsetof(struct boot_record, trap) == RECORD_TRAP &&
		       offsetof(struct boot_record, cell) == RECORD_CELL &&
		       offsetof(struct boot_cell, result) == CELL_RESULT &&
		       offsetof(struct boot_cell, armed) == CELL_ARMED &&
		       offsetof(struct boot_cell, hold) == CELL_HOLD &&
		       sizeof(struct boot_cell) == SPARE_BYTES,
	       "boot.h");
_Static_assert(BOOT_MMAP == SYS_mmap && BOOT_CODE_PROTECTION == (PROT_READ | PROT_EXEC) &&
		       BOOT_STATE_PROTECTION == (PROT_READ | PROT_WRITE) &&
		       BOOT_MAP_FLAGS ==
			       (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE),
	       "boot.h");

_Static_assert(BOOT_MESSAGE == (u64)GATE_MAPPED << 32 &&
		       BOOT_BACKLOG == GATE_MAGIC << GATE_MAGIC_SHIFT,
	       "boot.h");

extern const u8 boot_code[], boot_code_end[];

/* The pages of a gate with other code are not ours to reuse. */
static u64 magic(void)
{
	return BOOT_MAGIC | crc32(0, gate_code, gate_code_size()) << 32;
}

static struct process *process_of(const struct bootstrap *bootstrap)
{
	return bootstrap->patcher->interpreter->process;
}

/* The last @size bytes of the page in which a segment of code ends, if no segment uses them. */
static u64 find_slack(const struct binary *binary, size_t size)
{
	size_t count;
	const Elf64_Phdr *segments = binary__segments(binary, &count);

	for (size_t i = count; i-- > 0;) {
		u64 end = segments[i].p_vaddr + segments[i].p_memsz;
		u64 page_end = (end + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
		bool shared = false;

		if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X))
			continue;
		for (size_t j = i + 1; j < count; j++)
			shared |= segments[j].p_type == PT_LOAD && segments[j].p_vaddr < page_end;
		if (!shared && page_end - end >= size)
			return page_end - size;
	}
	return 0;
}

static size_t code_size(void)
{
	return (uintptr_t)boot_code_end - (uintptr_t)boot_code;
}

static u64 cell_address(const struct bootstrap *bootstrap)
{
	return bootstrap->patcher->interpreter->bias + bootstrap->patcher->plan->spare;
}

static int read_cell(struct bootstrap *bootstrap)
{
	return process__read(process_of(bootstrap), cell_address(bootstrap), &bootstrap->cell,
			     sizeof(bootstrap->cell));
}

int bootstrap__open(struct bootstrap *bootstrap, const struct patcher *patcher)
{
	struct boot_record *record = &bootstrap->record;
	int err;

	*bootstrap = (struct bootstrap){ .patcher = patcher };
	err = read_cell(bootstrap);
	if (err || !bootstrap->cell.code ||
	    process__read(process_of(bootstrap), bootstrap->cell.code + code_size(), record,
			  sizeof(*record)) ||
	    record->magic != magic())
		*bootstrap = (struct bootstrap){ .patcher = patcher };
	return err;
}

u64 bootstrap__base(const struct bootstrap *bootstrap)
{
	u64 base = bootstrap->record.base;

	return base && (u64)bootstrap->cell.result == base + GATE_STATE ? base : 0;
}

static u64 code_slack_in(const struct process *process, const struct mapping *mapping)
{
	int fd = process__open_mapped(process, mapping);
	struct binary *binary;
	u64 slack;

	if (fd < 0 || binary__open(fd, &binary))
		return 0;
	slack = find_slack(binary, MAX_BOOT_BYTES);
	if (slack)
		slack += binary__bias(binary, mapping->start, mapping->offset);
	binary__close(binary);
	return slack >= mapping->start && slack < mapping->end ? slack : 0;
}

static bool is_never_unloaded(const struct interpreter *interpreter, const struct mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/');

	return mapping->inode == interpreter->inode ||
	       (name && (!strncmp(name, "/ld-", 4) || !strncmp(name, "/libc.so", 8) ||
			 !strncmp(name, "/libc-", 6) || !strncmp(name, "/libm.so", 8)));
}

static u64 find_code_slack(const struct patcher *patcher, const struct mapping *mappings, int count)
{
	const struct interpreter *interpreter = patcher->interpreter;
	size_t detours = patcher__detour_bytes(patcher);
	u64 slack = find_slack(interpreter->binary, detours + MAX_BOOT_BYTES);

	if (slack || detours)
		return slack ? interpreter->bias + slack + detours : 0;
	for (int i = 0; !slack && i < count; i++)
		if (mappings[i].executable && !mappings[i].shared &&
		    is_never_unloaded(interpreter, &mappings[i]))
			slack = code_slack_in(interpreter->process, &mappings[i]);
	return slack;
}

static bool fits(const struct patcher *patcher, u64 base, const struct mapping *mappings, int count)
{
	u64 bias = patcher->interpreter->bias;

	if ((s64)base < MIRROR_STEP || (base + GATE_SIZE) >> 47 ||
	    (s64)(base + GATE_SIZE - bias - patcher->plan->text_start) > REACH ||
	    (s64)(bias + patcher->plan->text_end - base) > REACH)
		return false;
	for (int i = 0; i < count; i++) {
		u64 margin = strcmp(mappings[i].path, "[stack]") ? 0 : STACK_MARGIN;

		if (base < mappings[i].end && base + GATE_SIZE + margin > mappings[i].start)
			return false;
	}
	return true;
}

/* Below the interpreter if possible, and far from it: the heap grows upwards from there. */
static u64 choose_base(const struct patcher *patcher, const struct mapping *mappings, int count)
{
	for (int sign = -1; sign <= 1; sign += 2)
		for (int steps = MAX_STEPS; steps > 0; steps--)
			if (fits(patcher, patcher__base(patcher, sign * steps), mappings, count))
				return patcher__base(patcher, sign * steps);
	return 0;
}

static int choose_places(struct bootstrap *bootstrap)
{
	const struct patcher *patcher = bootstrap->patcher;
	pid_t pid = process__pid(process_of(bootstrap));
	struct mapping *mappings;
	int count = process__mappings(process_of(bootstrap), &mappings);

	if (count < 0)
		return count;
	bootstrap->cell.code = find_code_slack(patcher, mappings, count);
	bootstrap->record.base = choose_base(patcher, mappings, count);
	mappings__free(mappings, count);
	if (!bootstrap->cell.code)
		return log_fail(
			-ENOTSUP,
			"cannot sample process %d: its files leave no spare bytes to start the gate from" EXACT_HINT,
			pid);
	if (!bootstrap->record.base)
		return log_fail(
			-ENOTSUP,
			"cannot sample process %d: it has no free addresses near the interpreter" EXACT_HINT,
			pid);
	return 0;
}

static int write_code(struct bootstrap *bootstrap)
{
	u8 code[MAX_BOOT_BYTES] = { 0 };

	memcpy(code, boot_code, code_size());
	memcpy(code + code_size(), &bootstrap->record, sizeof(bootstrap->record));
	return process__write(process_of(bootstrap), bootstrap->cell.code, code, sizeof(code));
}

static int set_word(struct bootstrap *bootstrap, size_t offset, u32 value)
{
	return process__write(process_of(bootstrap), cell_address(bootstrap) + offset, &value,
			      sizeof(value));
}

/* The slot is never taken from another tracer, whose results would go wrong. */
static int enter_slot(struct bootstrap *bootstrap)
{
	const struct boot_record *record = &bootstrap->record;
	u64 tracer;
	int err = process__read(process_of(bootstrap), record->tracer, &tracer, sizeof(tracer));

	if (err || tracer)
		return err;
	return process__write(process_of(bootstrap), record->tracer, &bootstrap->cell.code,
			      sizeof(bootstrap->cell.code));
}

static int refuse_other_tracer(const struct bootstrap *bootstrap)
{
	const struct interpreter *interpreter = bootstrap->patcher->interpreter;
	const struct gate_plan *plan = bootstrap->patcher->plan;
	u64 hook = 0;
	int err = process__read(interpreter->process, interpreter->bias + plan->hook, &hook,
				plan->hook_is_flag ? sizeof(int) : sizeof(hook));

	if (err || !hook || hook == bootstrap->cell.code)
		return err;
	return log_fail(
		-EBUSY,
		"cannot sample process %d: tracemalloc or another tracer is using its hook for new objects (stop that first)" EXACT_HINT,
		process__pid(interpreter->process));
}

static struct seccomp_data mmap_call(u64 code, u64 address, u64 size, u64 protection)
{
	return (struct seccomp_data){ BOOT_MMAP,
				      AUDIT_ARCH_X86_64,
				      code,
				      { address, size, protection, BOOT_MAP_FLAGS, ~0ULL, 0 } };
}

static int is_tolerated(pid_t pid, u64 code, u64 base)
{
	const struct seccomp_data calls[] = {
		mmap_call(code, base, GATE_STATE, BOOT_CODE_PROTECTION),
		mmap_call(code, base + GATE_STATE, GATE_SIZE - GATE_STATE, BOOT_STATE_PROTECTION),
	};

	return seccomp__tolerates(pid, calls, ARRAY_SIZE(calls));
}

int bootstrap__tolerated(pid_t pid)
{
	return is_tolerated(pid, 0, 0);
}

static int refuse_sandbox(const struct bootstrap *bootstrap)
{
	pid_t pid = process__pid(process_of(bootstrap));
	int tolerated = is_tolerated(pid, bootstrap->cell.code, bootstrap->record.base);

	if (tolerated > 0 || tolerated == -ESRCH)
		return tolerated > 0 ? 0 : tolerated;
	return log_fail(
		-ENOTSUP,
		"cannot sample process %d: its seccomp filter %s for mapping the gate's pages" EXACT_HINT,
		pid, tolerated ? "cannot be read, and might kill it" : "would kill or stop it");
}

int bootstrap__arm(struct bootstrap *bootstrap, s32 hold)
{
	const struct patcher *patcher = bootstrap->patcher;
	u64 bias = patcher->interpreter->bias;
	struct bootstrap next = {
		.patcher = patcher,
		.record = { .tracer = patcher->plan->hook_is_flag ? 0 : bias + patcher->plan->hook,
			    .trap = bias + patcher->plan->trap,
			    .cell = cell_address(bootstrap),
			    .magic = magic() },
		.cell.hold = hold,
	};
	int err = refuse_other_tracer(bootstrap) ?: choose_places(&next) ?: refuse_sandbox(&next);

	if (err)
		return err;
	*bootstrap = next;
	err = process__write(process_of(bootstrap), next.record.cell, &next.cell,
			     sizeof(next.cell));
	err = err ?: write_code(bootstrap) ?: set_word(bootstrap, CELL_ARMED, true);
	if (err)
		return err;
	return next.record.tracer ? enter_slot(bootstrap)
				  : patcher__divert(patcher, next.cell.code);
}

int bootstrap__hold(struct bootstrap *bootstrap, s32 hold)
{
	return set_word(bootstrap, CELL_HOLD, hold);
}

bool bootstrap__holds(struct bootstrap *bootstrap)
{
	return !read_cell(bootstrap) && bootstrap->cell.hold > 0;
}

int bootstrap__poll(struct bootstrap *bootstrap)
{
	const struct boot_cell *cell = &bootstrap->cell;
	int err = read_cell(bootstrap);

	if (err)
		return err;
	if (bootstrap__base(bootstrap))
		return 1;
	if (!cell->result)
		return cell->armed && bootstrap->record.tracer ? enter_slot(bootstrap) : 0;
	/* The place was taken meanwhile, or a run from before our time has only now ended. */
	if (cell->result == -EEXIST || cell->result > 0)
		return bootstrap__arm(bootstrap, cell->hold);
	return log_fail(-ENOTSUP,
			"cannot sample process %d: it may not map the gate's pages (%s)" EXACT_HINT,
			process__pid(process_of(bootstrap)), strerror((int)-cell->result));
}

bool bootstrap__in_slot(const struct bootstrap *bootstrap)
{
	const struct boot_record *record = &bootstrap->record;
	u64 tracer;

	return record->tracer &&
	       !process__read(process_of(bootstrap), record->tracer, &tracer, sizeof(tracer)) &&
	       tracer == bootstrap->cell.code;
}

int bootstrap__release(struct bootstrap *bootstrap)
{
	const u64 none = 0;
	int err;

	if (!bootstrap->record.magic)
		return 0;
	err = set_word(bootstrap, CELL_ARMED, false) ?: bootstrap__hold(bootstrap, 0);
	if (err || !bootstrap__in_slot(bootstrap))
		return err;
	return process__write(process_of(bootstrap), bootstrap->record.tracer, &none, sizeof(none));
}
