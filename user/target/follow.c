// SPDX-License-Identifier: BSD-2-Clause
#include "target/follow.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "follow_event.h"

#include "follow.skel.h"
#include "target/binary.h"
#include "target/hold.h"
#include "target/launch.h"
#include "target/process.h"
#include "target/procfs.h"
#include "util/bpf_load.h"
#include "util/capability.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/table.h"

#define LONGEST_BIRTH_NS NS_PER_SECOND
/* So that a storm of forks cannot keep the loop from its other work. */
#define LONGEST_TURN_NS (NS_PER_SECOND / 20)

/* A process for which the `ended` hook is due. */
struct member {
	pid_t pid;
	u64 image;
	struct event *exit; /* owns a pidfd */
	struct hold hold;   /* by follower__hold(), if it has a pid */
};

struct follower {
	struct event_base *loop;
	struct follow_hooks hooks;
	struct follow_bpf *bpf;
	struct ring_buffer *ring;
	struct event *ring_ready;
	u64 turn_end;
	struct holds holds;
	struct table members;
	pid_t command;
	struct event *command_exit;
};

/* Takes over @pidfd. */
static struct event *await_exit(struct follower *follower, int pidfd, event_callback_fn callback)
{
	struct event *event = event_new(follower->loop, pidfd, EV_READ, callback, follower);

	if (event && !event_add(event, NULL))
		return event;
	if (event)
		event_free(event);
	close(pidfd);
	return NULL;
}

static void stop_awaiting(struct event *event)
{
	int pidfd;

	if (!event)
		return;
	pidfd = event_get_fd(event);
	event_free(event);
	close(pidfd);
}

static void remove_member(struct follower *follower, struct member *member)
{
	follower__release(follower, member->pid);
	stop_awaiting(member->exit);
	table__remove(&follower->members, member);
}

static void end_member(struct follower *follower, struct member *member)
{
	pid_t pid = member->pid;

	remove_member(follower, member);
	follower->hooks.ended(follower->hooks.ctx, pid);
}

static void consume(struct follower *follower, u64 turn_ns)
{
	follower->turn_end = now_ns() + turn_ns;
	follower->holds.status->holds_off = false;
	ring_buffer__consume(follower->ring);
}

/* A daemon's parent can be gone before the child has run, but `forked` must come first. */
static void catch_up(struct follower *follower)
{
	u64 deadline = now_ns() + LONGEST_BIRTH_NS;

	while (__atomic_load_n(&follower->holds.status->newborns, __ATOMIC_ACQUIRE) > 0 &&
	       now_ns() < deadline)
		usleep(50);
	consume(follower, LONGEST_BIRTH_NS);
}

static struct member *find_by_pidfd(const struct follower *follower, int pidfd)
{
	struct member *member;

	table__for_each(&follower->members, member)
		if (event_get_fd(member->exit) == pidfd)
			return member;
	return NULL;
}

static void end_if_member(struct follower *follower, pid_t pid, u64 image)
{
	struct member *member = table__find(&follower->members, &pid);

	if (member && member->image == image)
		end_member(follower, member);
}

static void on_member_exit(evutil_socket_t pidfd, short what __attribute__((unused)), void *ctx)
{
	struct follower *follower = ctx;
	struct member exited = *find_by_pidfd(follower, pidfd);

	catch_up(follower);
	end_if_member(follower, exited.pid, exited.image);
}

static void on_command_exit(evutil_socket_t pidfd __attribute__((unused)),
			    short what __attribute__((unused)), void *ctx)
{
	struct follower *follower = ctx;
	struct member *member;

	catch_up(follower);
	member = table__find(&follower->members, &follower->command);
	if (member)
		end_member(follower, member);
	follower->hooks.finished(follower->hooks.ctx, wait_for_command(follower->command));
}

/* Returns -EEXIST if this very image is a member already. */
static int add_member(struct follower *follower, const struct hold *who)
{
	struct member *member = table__find(&follower->members, &who->pid);
	struct event *exit;
	int pidfd;

	if (member && member->image == who->image)
		return -EEXIST;
	pidfd = holds__open(&follower->holds, who);
	if (pidfd < 0)
		return pidfd;
	if (member)
		end_member(follower, member);
	exit = await_exit(follower, pidfd, on_member_exit);
	member = exit ? table__get(&follower->members, &who->pid) : NULL;
	if (!member) {
		stop_awaiting(exit);
		return -ENOMEM;
	}
	member->image = who->image;
	member->exit = exit;
	return 0;
}

static void set_state(struct follower *follower, const struct hold *who, enum follow_state state)
{
	int map = follower->holds.followed_map;
	struct followed process;

	if (bpf_map_lookup_elem(map, &who->pid, &process) || process.image != who->image ||
	    process.state == FOLLOW_NEWBORN || process.state == state)
		return;
	process.state = state;
	bpf_map_update_elem(map, &who->pid, &process, BPF_EXIST);
}

void follower__count_missed(struct follower *follower)
{
	__atomic_add_fetch(&follower->holds.status->missed, 1, __ATOMIC_RELAXED);
}

/* -EINVAL if what is mapped there is no regular file. */
static int open_file_at(pid_t pid, u64 address)
{
	struct mapping *mappings = NULL;
	struct process *process;
	int count, fd = process__try_open(pid, &process);

	if (fd)
		return fd;
	count = process__mappings(process, &mappings);
	fd = count < 0 ? count : -ESRCH;
	for (int i = 0; i < count; i++)
		if (address >= mappings[i].start && address < mappings[i].end)
			fd = mappings[i].inode ? process__open_mapped(process, &mappings[i])
					       : -EINVAL;
	mappings__free(mappings, count);
	process__close(process);
	return fd;
}

/* 1 if the new code is Python's, 0 if it is not, negative if that cannot be told. */
static int is_python(const struct follow_event *event)
{
	int result, fd = open_file_at((pid_t)event->who.pid, event->address);
	struct binary *binary;

	if (fd < 0)
		return fd == -EINVAL ? 0 : fd;
	result = binary__open(fd, &binary);
	if (result)
		return result == -ENOMEM ? result : 0;
	result = binary__symbol(binary, "Py_GetVersion") != 0;
	binary__close(binary);
	return result;
}

/* What became of a process that an event was about. */
enum outcome {
	SETTLED, /* it is not Python, or a hook has turned it down and has said what that means */
	TAKEN,
	GONE,
	FAILED,
};

static enum outcome outcome_of(int err)
{
	return err == -EEXIST ? SETTLED : err == -ESRCH ? GONE : FAILED;
}

static enum outcome on_new_code(struct follower *follower, const struct follow_event *event,
				bool late)
{
	const struct hold *who = &event->who;
	int err, python = is_python(event);
	const u8 nothing = 0;

	if (python == -ESRCH || !holds__is_current(&follower->holds, who))
		return GONE;
	if (python < 0) {
		log_note("cannot tell whether process %u is Python: %s", who->pid,
			 strerror(-python));
		set_state(follower, who, FOLLOW_DORMANT);
		return FAILED;
	}
	if (!python) {
		bpf_map_update_elem(bpf_map__fd(follower->bpf->maps.other_files), &event->file,
				    &nothing, BPF_ANY);
		return SETTLED;
	}
	err = add_member(follower, who);
	if (err)
		return outcome_of(err);
	set_state(follower, who, FOLLOW_PYTHON);
	if (follower->hooks.loaded(follower->hooks.ctx, (pid_t)who->pid, late))
		return TAKEN;
	follower__drop(follower, (pid_t)who->pid);
	return late || holds__is_current(&follower->holds, who) ? SETTLED : GONE;
}

static enum outcome on_forked(struct follower *follower, const struct follow_event *event,
			      bool late)
{
	int err = add_member(follower, &event->who);

	if (err)
		return outcome_of(err);
	follower->hooks.forked(follower->hooks.ctx, (pid_t)event->parent, (pid_t)event->who.pid,
			       late);
	if (table__find(&follower->members, &event->who.pid))
		return TAKEN;
	return late || holds__is_current(&follower->holds, &event->who) ? SETTLED : GONE;
}

/* A hook is told of a late process, but not of a hold that the guardian ends while it runs. */
static bool ran_unseen(const struct follower *follower, const struct hold *who,
		       enum outcome outcome, bool late)
{
	if (outcome == SETTLED || outcome == FAILED)
		return outcome == FAILED;
	return late ? outcome == GONE : holds__broken(&follower->holds, who);
}

static int on_event(void *ctx, void *data, size_t size __attribute__((unused)))
{
	const struct follow_event *event = data;
	struct follower *follower = ctx;
	enum outcome outcome = SETTLED;
	bool late;

	holds__set_working(&follower->holds, true);
	late = !event->held || !holds__in_force(&follower->holds, &event->who);
	if (event->kind == FOLLOW_NEW_CODE)
		outcome = on_new_code(follower, event, late);
	else if (event->kind == FOLLOW_FORKED)
		outcome = on_forked(follower, event, late);
	else
		end_if_member(follower, (pid_t)event->who.pid, event->who.image);
	if (ran_unseen(follower, &event->who, outcome, late))
		follower__count_missed(follower);
	if (event->held)
		holds__release(&follower->holds, &event->who);
	holds__set_working(&follower->holds, false);
	return now_ns() < follower->turn_end ? 0 : -EAGAIN;
}

static void on_ring_ready(evutil_socket_t fd __attribute__((unused)),
			  short what __attribute__((unused)), void *ctx)
{
	consume(ctx, LONGEST_TURN_NS);
}

static int load_programs(struct follower *follower)
{
	struct follow_bpf *bpf = follower->bpf = follow_bpf__open();
	struct stat namespace;
	int err;

	if (!bpf)
		return bpf_load__explain(-errno);
	if (!stat("/proc/self/ns/pid", &namespace))
		bpf->rodata->our_pid_namespace = namespace.st_ino;
	bpf->rodata->our_pid = getpid();
	bpf->rodata->our_uid = geteuid();
	bpf->rodata->may_signal_anyone = have_capability(CAP_KILL);
	err = follow_bpf__load(bpf) ?: follow_bpf__attach(bpf);
	if (err)
		return bpf_load__explain(err);
	follower->holds.map = bpf_map__fd(bpf->maps.holds);
	follower->holds.followed_map = bpf_map__fd(bpf->maps.followed);
	follower->holds.status = &bpf->bss->status;
	return 0;
}

static int start_listening(struct follower *follower)
{
	int fd = bpf_map__fd(follower->bpf->maps.events);
	int err = holds__start_guardian(&follower->holds);

	if (err)
		return log_fail(err, "cannot start a process: %s", strerror(-err));
	follower->ring = ring_buffer__new(fd, on_event, follower, NULL);
	follower->ring_ready =
		event_new(follower->loop, fd, EV_READ | EV_PERSIST, on_ring_ready, follower);
	if (!follower->ring || !follower->ring_ready || event_add(follower->ring_ready, NULL))
		return -ENOMEM;
	return 0;
}

int follower__new(struct event_base *loop, const struct follow_hooks *hooks, struct follower **out)
{
	struct follower *follower = calloc(1, sizeof(*follower));
	int err;

	if (!follower)
		return -ENOMEM;
	follower->loop = loop;
	follower->hooks = *hooks;
	follower->members = TABLE_OF(struct member, pid);
	bpf_load__begin();
	err = procfs__check() ?: load_programs(follower) ?: start_listening(follower);
	if (err) {
		follower__free(follower);
		return err;
	}
	*out = follower;
	return 0;
}

void follower__free(struct follower *follower)
{
	struct member *member;

	if (!follower)
		return;
	holds__stop_guardian(&follower->holds);
	table__for_each(&follower->members, member)
		stop_awaiting(member->exit);
	table__clear(&follower->members);
	stop_awaiting(follower->command_exit);
	if (follower->ring_ready)
		event_free(follower->ring_ready);
	ring_buffer__free(follower->ring);
	follow_bpf__destroy(follower->bpf);
	free(follower);
}

/* A process that is followed already keeps its identity. */
static int start_following(struct follower *follower, struct hold *who, enum follow_state state)
{
	struct followed process = { .image = now_ns(), .state = state };
	int map = follower->holds.followed_map;
	int err = bpf_map_update_elem(map, &who->pid, &process, BPF_NOEXIST);

	if (err == -EEXIST)
		err = bpf_map_lookup_elem(map, &who->pid, &process) ? -ESRCH : 0;
	if (err == -E2BIG)
		return log_fail(err, "cannot follow more than %d processes", MAX_FOLLOWED);
	who->image = process.image;
	return err;
}

static int prepare_command(void *ctx, pid_t pid)
{
	struct follower *follower = ctx;
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0)
		return log_fail(-errno, "cannot follow the command: %m");
	follower->command = pid;
	follower->command_exit = await_exit(follower, pidfd, on_command_exit);
	if (!follower->command_exit)
		return -ENOMEM;
	return start_following(follower, &(struct hold){ .pid = pid }, FOLLOW_DORMANT);
}

pid_t follower__launch(struct follower *follower, const struct launch *launch)
{
	pid_t pid = launch__start(launch, prepare_command, follower);

	if (pid < 0) {
		stop_awaiting(follower->command_exit);
		follower->command_exit = NULL;
	}
	return pid;
}

static int follow_running(struct follower *follower, struct hold *who, enum follow_state state)
{
	struct process *process;
	int err = process__try_open((pid_t)who->pid, &process);

	if (err)
		return err;
	err = start_following(follower, who, state);
	/* BPF forgets a process at its exit, which may just have passed. */
	if (!err && !process__alive(process)) {
		bpf_map_delete_elem(follower->holds.followed_map, &who->pid);
		err = -ESRCH;
	}
	process__close(process);
	return err;
}

int follower__add(struct follower *follower, pid_t pid)
{
	struct hold who = { .pid = pid };
	int err = follow_running(follower, &who, FOLLOW_PYTHON);

	if (err)
		return err;
	set_state(follower, &who, FOLLOW_PYTHON);
	err = add_member(follower, &who);
	return err == -EEXIST ? 0 : err;
}

int follower__watch(struct follower *follower, pid_t pid)
{
	struct hold who = { .pid = pid };
	int err = follow_running(follower, &who, FOLLOW_SEARCHING);

	follower__drop(follower, pid);
	if (!err)
		set_state(follower, &who, FOLLOW_SEARCHING);
	return err;
}

void follower__drop(struct follower *follower, pid_t pid)
{
	struct member *member = table__find(&follower->members, &pid);

	if (!member)
		return;
	set_state(follower, &(struct hold){ .pid = pid, .image = member->image }, FOLLOW_DORMANT);
	remove_member(follower, member);
}

int follower__hold(struct follower *follower, pid_t pid)
{
	struct member *member = table__find(&follower->members, &pid);
	struct task_stat stat;
	struct hold hold;
	int err;

	if (!member || procfs__stat(pid, &stat) || !table__find(&follower->members, &stat.parent))
		return -EPERM;
	hold = (struct hold){ member->image, now_ns(), pid, pid };
	err = holds__begin(&follower->holds, &hold);
	if (!err)
		member->hold = hold;
	return err;
}

void follower__release(struct follower *follower, pid_t pid)
{
	struct member *member = table__find(&follower->members, &pid);

	if (!member || !member->hold.pid)
		return;
	holds__release(&follower->holds, &member->hold);
	member->hold.pid = 0;
}

bool follower__exit_would_hang_up(const struct follower *follower, pid_t pid)
{
	pid_t group = getpgid(pid);
	struct task_stat stat;

	if (procfs__stat(pid, &stat) || getpgid(stat.parent) == group ||
	    getsid(stat.parent) != getsid(pid))
		return false;
	/* In this order, as a child is a newborn until its hold is on record. */
	return __atomic_load_n(&follower->holds.status->newborns, __ATOMIC_ACQUIRE) > 0 ||
	       holds__any_in_group(&follower->holds, group, pid);
}

u64 follower__missed(const struct follower *follower)
{
	return follower->holds.status->missed;
}
