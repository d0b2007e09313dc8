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
#define MAX_BOOT_BYTES 192
#define MAX_STEPS 120
#define REACH (2040LL << 20)	    /* of a 32-bit displacement, less a margin */
#define STACK_MARGIN (512ULL << 20) /* that the main thread's stack may still grow into */

_Static_assert(offsetof(struct boot_record, base) == BOOT_BASE &&
		       offsetof(struct boot_record, tracer) == BOOT_TRACER &&
		       offsetof(struct boot_record, result) == BOOT_RESULT &&
		       offsetof(struct boot_record, armed) == BOOT_ARMED &&
		       offsetof(struct boot_record, hold) == BOOT_HOLD &&
		       offsetof(struct boot_record, trap) == BOOT_TRAP,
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

/* The last @size bytes of the page in which a segment with @flag ends, if no segment uses them. */
static u64 find_slack(const struct binary *binary, u32 flag, size_t size)
{
	size_t count;
	const Elf64_Phdr *segments = binary__segments(binary, &count);

	for (size_t i = count; i-- > 0;) {
		u64 end = segments[i].p_vaddr + segments[i].p_memsz;
		u64 page_end = (end + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
		bool shared = false;

		if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & flag))
			continue;
		for (size_t j = i + 1; j < count; j++)
			shared |= segments[j].p_type == PT_LOAD && segments[j].p_vaddr < page_end;
		if (!shared && page_end - end >= size)
			return page_end - size;
	}
	return 0;
}

static int read_record(struct bootstrap *bootstrap)
{
	int err = process__read(process_of(bootstrap), bootstrap->address, &bootstrap->record,
				sizeof(bootstrap->record));

	if (err || bootstrap->record.magic != magic())
		memset(&bootstrap->record, 0, sizeof(bootstrap->record));
	return err;
}

int bootstrap__open(struct bootstrap *bootstrap, const struct patcher *patcher)
{
	u64 record = find_slack(patcher->interpreter->binary, PF_W, sizeof(struct boot_record));

	*bootstrap = (struct bootstrap){ .patcher = patcher };
	/* musl's loader gives the spare bytes after a file's data to malloc. */
	if (!record || process__uses_musl(patcher->interpreter->process))
		return 0;
	bootstrap->address = patcher->interpreter->bias + record;
	return read_record(bootstrap);
}

u64 bootstrap__base(const struct bootstrap *bootstrap)
{
	const struct boot_record *record = &bootstrap->record;

	return record->base && (u64)record->result == record->base + GATE_STATE ? record->base : 0;
}

static u64 code_slack_in(const struct process *process, const struct mapping *mapping)
{
	int fd = process__open_mapped(process, mapping);
	struct binary *binary;
	u64 slack;

	if (fd < 0 || binary__open(fd, &binary))
		return 0;
	slack = find_slack(binary, PF_X, MAX_BOOT_BYTES);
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
	u64 slack = find_slack(interpreter->binary, PF_X, detours + MAX_BOOT_BYTES);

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

static int choose_places(struct bootstrap *bootstrap, struct boot_record *record)
{
	const struct patcher *patcher = bootstrap->patcher;
	pid_t pid = process__pid(process_of(bootstrap));
	struct mapping *mappings;
	int count = process__mappings(process_of(bootstrap), &mappings);

	if (count < 0)
		return count;
	record->code = find_code_slack(patcher, mappings, count);
	record->base = choose_base(patcher, mappings, count);
	mappings__free(mappings, count);
	if (!record->code || !bootstrap->address)
		return log_fail(
			-ENOTSUP,
			"cannot sample process %d: its files leave no spare bytes to start the gate from (musl never does)" EXACT_HINT,
			pid);
	if (!record->base)
		return log_fail(
			-ENOTSUP,
			"cannot sample process %d: it has no free addresses near the interpreter" EXACT_HINT,
			pid);
	return 0;
}

static int write_code(struct bootstrap *bootstrap)
{
	size_t size = (uintptr_t)boot_code_end - (uintptr_t)boot_code;
	u8 code[MAX_BOOT_BYTES] = { 0 };

	memcpy(code, boot_code, size);
	memcpy(code + size, &bootstrap->address, sizeof(bootstrap->address));
	return process__write(process_of(bootstrap), bootstrap->record.code, code, sizeof(code));
}

static int set_word(struct bootstrap *bootstrap, size_t offset, u32 value)
{
	return process__write(process_of(bootstrap), bootstrap->address + offset, &value,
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
	return process__write(process_of(bootstrap), record->tracer, &record->code,
			      sizeof(record->code));
}

static int refuse_other_tracer(const struct bootstrap *bootstrap)
{
	const struct interpreter *interpreter = bootstrap->patcher->interpreter;
	const struct gate_plan *plan = bootstrap->patcher->plan;
	u64 hook = 0;
	int err = process__read(interpreter->process, interpreter->bias + plan->hook, &hook,
				plan->hook_is_flag ? sizeof(int) : sizeof(hook));

	if (err || !hook || hook == bootstrap->record.code)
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

static int is_tolerated(pid_t pid, const struct boot_record *record)
{
	const struct seccomp_data calls[] = {
		mmap_call(record->code, record->base, GATE_STATE, BOOT_CODE_PROTECTION),
		mmap_call(record->code, record->base + GATE_STATE, GATE_SIZE - GATE_STATE,
			  BOOT_STATE_PROTECTION),
	};

	return seccomp__tolerates(pid, calls, ARRAY_SIZE(calls));
}

int bootstrap__tolerated(pid_t pid)
{
	return is_tolerated(pid, &(struct boot_record){ 0 });
}

static int refuse_sandbox(const struct bootstrap *bootstrap, const struct boot_record *record)
{
	pid_t pid = process__pid(process_of(bootstrap));
	int tolerated = is_tolerated(pid, record);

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
	struct boot_record record = { .magic = magic(), .hold = hold };
	int err = refuse_other_tracer(bootstrap) ?: choose_places(bootstrap, &record) ?: refuse_sandbox(bootstrap, &record);

	if (err)
		return err;
	if (!patcher->plan->hook_is_flag)
		record.tracer = patcher->interpreter->bias + patcher->plan->hook;
	record.trap = patcher->interpreter->bias + patcher->plan->trap;
	bootstrap->record = record;
	err = process__write(process_of(bootstrap), bootstrap->address, &record, sizeof(record))
		      ?: write_code(bootstrap) ?: set_word(bootstrap, BOOT_ARMED, true);
	if (err)
		return err;
	return record.tracer ? enter_slot(bootstrap) : patcher__divert(patcher, record.code);
}

int bootstrap__hold(struct bootstrap *bootstrap, s32 hold)
{
	return set_word(bootstrap, BOOT_HOLD, hold);
}

bool bootstrap__holds(struct bootstrap *bootstrap)
{
	return !read_record(bootstrap) && bootstrap->record.hold > 0;
}

int bootstrap__poll(struct bootstrap *bootstrap)
{
	const struct boot_record *record = &bootstrap->record;
	int err = read_record(bootstrap);

	if (err)
		return err;
	if (bootstrap__base(bootstrap))
		return 1;
	if (!record->result)
		return record->armed && record->tracer ? enter_slot(bootstrap) : 0;
	/* The place was taken meanwhile, or a run from before our time has only now ended. */
	if (record->result == -EEXIST || record->result > 0)
		return bootstrap__arm(bootstrap, record->hold);
	return log_fail(-ENOTSUP,
			"cannot sample process %d: it may not map the gate's pages (%s)" EXACT_HINT,
			process__pid(process_of(bootstrap)), strerror((int)-record->result));
}

bool bootstrap__in_slot(const struct bootstrap *bootstrap)
{
	const struct boot_record *record = &bootstrap->record;
	u64 tracer;

	return record->tracer &&
	       !process__read(process_of(bootstrap), record->tracer, &tracer, sizeof(tracer)) &&
	       tracer == record->code;
}

int bootstrap__release(struct bootstrap *bootstrap)
{
	const u64 none = 0;
	int err;

	if (!bootstrap->record.magic)
		return 0;
	err = set_word(bootstrap, BOOT_ARMED, false) ?: bootstrap__hold(bootstrap, 0);
	if (err || !bootstrap__in_slot(bootstrap))
		return err;
	return process__write(process_of(bootstrap), bootstrap->record.tracer, &none, sizeof(none));
}
