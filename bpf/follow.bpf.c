// SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
/*
 * Follows processes through fork, exec and exit, and stops one when it must be given probes.
 *
 * Both moments are page faults. A forked child faults before it can write to any memory, and no
 * newly mapped file runs without a fault on its first instruction, however it came to be mapped.
 */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "follow_event.h"

/* The kernel dictates the parameters of programs and callbacks. */
#pragma clang diagnostic ignored "-Wunused-parameter"

#define EBUSY 16
#define SIGSTOP 19
#define PIDTYPE_PGID 2
#define FAULT_ON_INSTRUCTION (1 << 4)
#define MAX_NAMESPACE_DEPTH 32
/* Less than half of the code of the smallest CPython. */
#define MIN_INTERPRETER_BYTES (512 << 10)

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile u32 our_pid_namespace = INITIAL_PID_NAMESPACE;
const volatile u32 our_pid;
const volatile u32 our_uid;
const volatile bool may_signal_anyone;

struct follow_status status;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_FOLLOWED);
	__type(key, u32);
	__type(value, struct followed);
} followed SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, struct hold);
	__type(value, u8);
} holds SEC(".maps");

/* Large files that are known not to be Python, so that each stops a process only once. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct file_identity);
	__type(value, u8);
} other_files SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 512 << 10);
} events SEC(".maps");

/* 0 for a task that our namespace cannot see. */
static __noinline u32 nested_number(struct pid *pid)
{
	const char *numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
	u32 deepest = BPF_CORE_READ(pid, level);

	for (u32 level = 1; level <= deepest && level <= MAX_NAMESPACE_DEPTH; level++) {
		struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == our_pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline u32 thread_id(struct task_struct *task)
{
	if (our_pid_namespace == INITIAL_PID_NAMESPACE)
		return task->pid;
	return nested_number(BPF_CORE_READ(task, thread_pid));
}

static __always_inline u32 process_id(struct task_struct *task)
{
	if (our_pid_namespace == INITIAL_PID_NAMESPACE)
		return task->tgid;
	return nested_number(BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline void set_state(struct followed *process, enum follow_state state)
{
	if (process->state == FOLLOW_NEWBORN)
		__sync_fetch_and_add(&status.newborns, -1);
	process->state = state;
}

/* These stop themselves when their child stops, and nobody would continue them. */
static __always_inline bool mirrors_stops(struct task_struct *task)
{
	static const char names[][8]
		__attribute__((aligned(8))) = { "su",	   "sudo",    "sudo-rs",
						"runuser", "nsenter", "script" };
	char name[8] __attribute__((aligned(8))) = {};
	bool found = false;

	BPF_CORE_READ_STR_INTO(&name, task, comm);
#pragma unroll
	for (u32 i = 0; i < ARRAY_SIZE(names); i++)
		found |= *(const u64 *)name == *(const u64 *)names[i];
	return found;
}

/* A shell with job control would take a stopped job's terminal away. */
static __always_inline bool is_job_of(struct task_struct *task, struct task_struct *parent)
{
	struct signal_struct *ours = task->signal, *theirs = parent->signal;

	return ours->tty && ours->tty == theirs->tty &&
	       ours->pids[PIDTYPE_PGID] != theirs->pids[PIDTYPE_PGID];
}

/* Every parent can see a stop, but few look. */
static __noinline bool stop_would_harm(void)
{
	struct task_struct *task = bpf_get_current_task_btf(), *parent = task->real_parent;
	u32 pid = process_id(parent);
	const struct followed *known = bpf_map_lookup_elem(&followed, &pid);

	if (pid == our_pid || (known && known->state == FOLLOW_PYTHON))
		return false;
	return mirrors_stops(parent) || is_job_of(task, parent);
}

/* The hold is on record before the signal is sent, so that the guardian cannot miss one. */
static __always_inline bool hold_current(struct hold *hold)
{
	u8 nothing = 0;

	if (status.holds_off || (!may_signal_anyone && (u32)bpf_get_current_uid_gid() != our_uid))
		return false;
	if (stop_would_harm() || bpf_map_update_elem(&holds, hold, &nothing, BPF_ANY))
		return false;
	if (!bpf_send_signal_thread(SIGSTOP))
		return true;
	bpf_map_delete_elem(&holds, hold);
	return false;
}

static __always_inline void report(struct follow_event *event, const struct followed *process)
{
	struct follow_event *sent = bpf_ringbuf_reserve(&events, sizeof(*sent), 0);

	if (!sent) {
		__sync_fetch_and_add(&status.missed, 1);
		return;
	}
	event->parent = process->parent;
	event->who.image = process->image;
	event->who.since = bpf_ktime_get_ns();
	event->who.thread = thread_id(bpf_get_current_task_btf());
	if (event->kind != FOLLOW_EXECED)
		event->held = hold_current(&event->who);
	*sent = *event;
	bpf_ringbuf_submit(sent, BPF_RB_FORCE_WAKEUP);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent_task, struct task_struct *child_task)
{
	struct followed child = {}, *parent;
	u32 pid;

	if (child_task->tgid == parent_task->tgid)
		return 0;
	child.parent = process_id(parent_task);
	parent = bpf_map_lookup_elem(&followed, &child.parent);
	if (!parent)
		return 0;
	child.image = bpf_ktime_get_ns();
	/* The child of a vfork borrows its parent's memory, and can do nothing but exec. */
	if (child_task->mm == parent_task->mm)
		child.state = FOLLOW_DORMANT;
	else
		child.state = parent->state == FOLLOW_PYTHON ? FOLLOW_NEWBORN : parent->state;
	pid = process_id(child_task);
	if (bpf_map_update_elem(&followed, &pid, &child, BPF_ANY))
		__sync_fetch_and_add(&status.missed, 1);
	else if (child.state == FOLLOW_NEWBORN)
		__sync_fetch_and_add(&status.newborns, 1);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct follow_event event = { .kind = FOLLOW_EXECED, .who.pid = process_id(task) };
	struct followed *process = bpf_map_lookup_elem(&followed, &event.who.pid);

	if (!process)
		return 0;
	if (process->state == FOLLOW_PYTHON)
		report(&event, process);
	process->image = bpf_ktime_get_ns();
	process->last_inode = 0;
	set_state(process, FOLLOW_SEARCHING);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct *task)
{
	struct followed *process;
	u32 pid;

	if (task->signal->live.counter)
		return 0;
	pid = process_id(task);
	process = bpf_map_lookup_elem(&followed, &pid);
	if (!process)
		return 0;
	set_state(process, FOLLOW_DORMANT);
	bpf_map_delete_elem(&followed, &pid);
	return 0;
}

static long identify_file(struct task_struct *task, struct vm_area_struct *area,
			  struct file_identity *file)
{
	struct inode *inode;

	if (area->vm_end - area->vm_start < MIN_INTERPRETER_BYTES || !area->vm_file)
		return 0;
	inode = area->vm_file->f_inode;
	file->inode = inode->i_ino;
	file->size = inode->i_size;
	file->device = inode->i_sb->s_dev;
	file->generation = inode->i_generation;
	return 0;
}

/*
 * The look-up fails while someone changes the mappings, as the kernel does for every uprobe that
 * goes into the same file elsewhere. User space must then look, or Python would start unheld. With
 * several threads that is too common to stop for, and the next fault tries again.
 */
static __always_inline bool may_be_new_code(struct task_struct *task, u64 address,
					    struct followed *process, struct file_identity *file)
{
	if (bpf_find_vma(task, address, identify_file, file, 0) == -EBUSY)
		return task->signal->live.counter == 1 && !status.holds_off && !stop_would_harm();
	if (!file->inode || file->inode == process->last_inode ||
	    bpf_map_lookup_elem(&other_files, file))
		return false;
	process->last_inode = file->inode;
	return true;
}

SEC("tp_btf/page_fault_user")
int BPF_PROG(on_fault, unsigned long address, struct pt_regs *regs, unsigned long error_code)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct follow_event event = {};
	struct followed *process;

	/* This runs for every process on the host, and nearly always ends here. */
	if (!(error_code & FAULT_ON_INSTRUCTION) && !status.newborns)
		return 0;
	event.who.pid = process_id(task);
	process = bpf_map_lookup_elem(&followed, &event.who.pid);
	if (!process)
		return 0;
	if (process->state == FOLLOW_NEWBORN) {
		event.kind = FOLLOW_FORKED;
		report(&event, process);
		set_state(process, FOLLOW_PYTHON);
		return 0;
	}
	if (process->state != FOLLOW_SEARCHING || !(error_code & FAULT_ON_INSTRUCTION))
		return 0;
	if (!may_be_new_code(task, address, process, &event.file))
		return 0;
	event.kind = FOLLOW_NEW_CODE;
	event.address = address;
	report(&event, process);
	return 0;
}
