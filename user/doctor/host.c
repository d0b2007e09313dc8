// SPDX-License-Identifier: BSD-2-Clause
/* Checks of the kernel and of our own rights. What decides is a trial; the rest explain it. */
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "doctor/checkup.h"
#include "probe/tracer.h"
#include "target/follow.h"
#include "target/procfs.h"
#include "util/capability.h"

#define OLDEST_KERNEL 6001 /* major * 1000 + minor */
#define IDENTITY_MAP_LENGTH " 4294967295\n"

static void check_kernel(struct checkup *checkup)
{
	struct utsname system;
	struct phrase found;
	long version;
	char *minor;

	uname(&system);
	version = 1000 * strtol(system.release, &minor, 10);
	version += *minor ? strtol(minor + 1, NULL, 10) : 0;
	found = phrase_of("Linux %s on %s", system.release, system.machine);
	if (version >= OLDEST_KERNEL)
		checkup__ok(checkup, "kernel", "%s", found.text);
	else
		checkup__add(checkup, "kernel", HEALTH_WARNING, found.text,
			     (struct remedy){ .fix = "boot Linux 6.1 or later" });
}

static bool check_btf(struct checkup *checkup)
{
	static const struct remedy remedy = {
		.fix = "mount -t sysfs sysfs /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF=y",
		.docker = "-v /sys/kernel/btf:/sys/kernel/btf:ro",
		.kubernetes = "a read-only hostPath volume of /sys/kernel/btf",
	};
	bool present = access("/sys/kernel/btf/vmlinux", R_OK) == 0;

	if (present)
		checkup__ok(checkup, "btf", "the kernel describes its types");
	else
		checkup__add(checkup, "btf", HEALTH_FAILED, "/sys/kernel/btf/vmlinux is missing",
			     remedy);
	return present;
}

static bool in_user_namespace(void)
{
	char map[256];

	return procfs__read(getpid(), "uid_map", map, sizeof(map)) >= 0 &&
	       !strstr(map, IDENTITY_MAP_LENGTH);
}

static bool check_capabilities(struct checkup *checkup)
{
	static const struct remedy leave_namespace = {
		.fix = "run objsnoop on the host, where -p reaches into any container",
		.docker = "--userns=host, with a daemon that runs as root",
		.kubernetes = "hostUsers: true",
	};
	static const struct remedy grant = {
		.fix = "run with sudo, or with CAP_BPF and CAP_PERFMON",
		.docker = "--cap-add BPF --cap-add PERFMON",
		.kubernetes =
			"securityContext: {runAsUser: 0, capabilities: {add: [BPF, PERFMON]}}",
	};

	if (in_user_namespace()) {
		checkup__add(checkup, "capabilities", HEALTH_FAILED,
			     "in a user namespace, no capability allows BPF", leave_namespace);
		return false;
	}
	if (!may_load_bpf()) {
		checkup__add(checkup, "capabilities", HEALTH_FAILED,
			     "loading BPF programs needs CAP_BPF and CAP_PERFMON", grant);
		return false;
	}
	checkup__ok(checkup, "capabilities", "%s",
		    have_capability(CAP_SYS_ADMIN) ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON");
	return true;
}

static void check_lockdown(struct checkup *checkup)
{
	char modes[128];

	if (read_text_at(AT_FDCWD, "/sys/kernel/security/lockdown", modes, sizeof(modes)) <= 0)
		checkup__ok(checkup, "lockdown", "none to be seen");
	else if (strstr(modes, "[confidentiality]"))
		checkup__add(checkup, "lockdown", HEALTH_WARNING,
			     "confidentiality mode limits what BPF programs may read",
			     (struct remedy){ .fix = "boot with lockdown=integrity" });
	else
		checkup__ok(checkup, "lockdown", "%s",
			    strstr(modes, "[none]") ? "off"
						    : "integrity mode, which is no obstacle");
}

static void check_ptrace_scope(struct checkup *checkup)
{
	static const struct remedy grant = {
		.fix = "run with sudo, or add CAP_SYS_PTRACE",
		.docker = "--cap-add SYS_PTRACE",
		.kubernetes = "securityContext: {capabilities: {add: [SYS_PTRACE]}}",
	};
	static const struct remedy reboot = {
		.fix = "set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d, and reboot",
	};
	char scope[8];

	read_text_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope));
	if (scope[0] == '3')
		checkup__add(checkup, "ptrace_scope", HEALTH_FAILED,
			     "3: nobody may read another process's memory", reboot);
	else if (scope[0] == '2' && !have_capability(CAP_SYS_PTRACE))
		checkup__add(checkup, "ptrace_scope", HEALTH_FAILED,
			     "2: reading a process's memory needs CAP_SYS_PTRACE", grant);
	else if (scope[0] == '1' && !have_capability(CAP_SYS_PTRACE))
		checkup__add(checkup, "ptrace_scope", HEALTH_WARNING,
			     "1: -- COMMAND works, but -p needs CAP_SYS_PTRACE", grant);
	else
		checkup__ok(checkup, "ptrace_scope", "%c, which is no obstacle", scope[0] ?: '0');
}

/* Each call is malformed, so the kernel itself would answer with some other error. */
static const char *filtered_call(void)
{
	static const struct {
		long number;
		const char *name;
	} calls[] = {
		{ SYS_bpf, "bpf" },
		{ SYS_pidfd_open, "pidfd_open" },
		{ SYS_pidfd_send_signal, "pidfd_send_signal" },
		{ SYS_openat2, "openat2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (syscall(calls[i].number, -1, 0, 0, 0) < 0 &&
		    (errno == EPERM || errno == ENOSYS))
			return calls[i].name;
	return NULL;
}

static bool check_seccomp(struct checkup *checkup)
{
	static const struct remedy unconfine = {
		.fix = "allow it in the filter; under systemd, add it to SystemCallFilter=",
		.docker = "--security-opt seccomp=unconfined",
		.kubernetes = "securityContext: {seccompProfile: {type: Unconfined}}",
	};
	const char *call;
	u64 mode = 0;

	procfs__status(getpid(), "Seccomp", 10, &mode);
	call = mode ? filtered_call() : NULL;
	if (call)
		checkup__add(checkup, "seccomp", HEALTH_FAILED,
			     phrase_of("a filter forbids us the system call %s", call).text,
			     unconfine);
	else
		checkup__ok(checkup, "seccomp", "%s",
			    mode ? "a filter, which allows our system calls" : "no filter");
	return !call;
}

/* The only process that this probes is objsnoop. */
static void check_uprobes(struct checkup *checkup)
{
	static const struct remedy admin = {
		.fix = "run with sudo or CAP_SYS_ADMIN, which perf events need, or boot Linux 6.10",
		.docker = "--cap-add SYS_ADMIN",
		.kubernetes = "securityContext: {capabilities: {add: [SYS_ADMIN]}}",
	};
	struct tracer *tracer = NULL;
	int err = tracer__new(NULL, NULL, &tracer);
	bool multi = link__kernel_has_multi();

	if (err == -EACCES && !multi && !have_capability(CAP_SYS_ADMIN))
		checkup__said(checkup, "uprobes", HEALTH_FAILED, err, admin);
	else if (err)
		checkup__said(checkup, "uprobes", HEALTH_FAILED, err, (struct remedy){ 0 });
	else
		checkup__ok(checkup, "uprobes", "%s; a trap costs %s",
			    multi ? "multi links" : "perf events, which are slower to attach",
			    format_duration((double)tracer__trap_ns(tracer)).text);
	tracer__free(tracer);
	link__wait_closed();
}

static void check_following(struct checkup *checkup)
{
	struct event_base *loop = event_base_new();
	struct follower *follower = NULL;
	int err = loop ? follower__new(loop, &(struct follow_hooks){ 0 }, &follower) : -ENOMEM;

	if (err)
		checkup__said(checkup, "children", HEALTH_FAILED, err, (struct remedy){ 0 });
	else
		checkup__ok(checkup, "children", "forks and execs can be followed");
	follower__free(follower);
	if (loop)
		event_base_free(loop);
}

/* Writes a byte of our own read-only memory over itself. */
static void check_code_writes(struct checkup *checkup)
{
	static const struct remedy force = {
		.fix = "boot with proc_mem.force_override=always; --exact works as it is",
	};
	static const char specimen = 1;
	struct process *self;
	int err = process__open(getpid(), &self);

	if (err) {
		checkup__said(checkup, "proc", HEALTH_FAILED, err, (struct remedy){ 0 });
		return;
	}
	if (process__write(self, (u64)&specimen, &specimen, 1))
		checkup__add(checkup, "proc", HEALTH_WARNING,
			     "code cannot be written through /proc/PID/mem, as the gate is", force);
	else
		checkup__ok(checkup, "proc", "code can be written through /proc/PID/mem");
	process__close(self);
}

void check_host(struct checkup *checkup)
{
	int obstacles = 0;

	check_kernel(checkup);
	obstacles += !check_btf(checkup);
	obstacles += !check_capabilities(checkup);
	check_lockdown(checkup);
	check_ptrace_scope(checkup);
	obstacles += !check_seccomp(checkup);
	check_code_writes(checkup);
	if (obstacles)
		return;
	check_uprobes(checkup);
	check_following(checkup);
}
