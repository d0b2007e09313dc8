// SPDX-License-Identifier: BSD-2-Clause
/* Checks of one process. They only read it. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor/checkup.h"
#include "gate/bootstrap.h"
#include "python/interpreter.h"
#include "sites/sites.h"
#include "target/follow.h"
#include "target/procfs.h"

static const struct remedy share_pids = {
	.fix = "give a pid as `ps` shows it where objsnoop runs",
	.docker = "--pid=host, or --pid=container:NAME",
	.kubernetes = "hostPID: true, or shareProcessNamespace: true for a sidecar",
};

static const struct remedy grant_access = {
	.fix = "run with sudo, or add CAP_SYS_PTRACE and CAP_DAC_OVERRIDE",
	.docker = "--cap-add SYS_PTRACE --cap-add DAC_OVERRIDE --security-opt apparmor=unconfined",
	.kubernetes = "securityContext: {capabilities: {add: [SYS_PTRACE, DAC_OVERRIDE]}}",
};

static const struct remedy grant_files = {
	.fix = "run with sudo, or add CAP_CHECKPOINT_RESTORE, which a deleted library needs",
	.docker = "--cap-add CHECKPOINT_RESTORE",
	.kubernetes = "securityContext: {capabilities: {add: [CHECKPOINT_RESTORE]}}",
};

static const struct remedy grant_kill = {
	.fix = "run with sudo, or add CAP_KILL",
	.docker = "--cap-add KILL",
	.kubernetes = "securityContext: {capabilities: {add: [KILL]}}",
};

static struct process *check_access(struct checkup *checkup, pid_t pid)
{
	struct process *process = NULL;
	int err = process__open(pid, &process);
	struct remedy remedy = { 0 };
	struct task_stat stat;

	if (err) {
		if (err == -EACCES || err == -EPERM)
			remedy = grant_access;
		else if (procfs__stat(pid, &stat))
			remedy = share_pids;
		checkup__said(checkup, "access", HEALTH_FAILED, err, remedy);
		return NULL;
	}
	if (!process__writable(process)) {
		checkup__add(checkup, "access", HEALTH_WARNING,
			     "its memory is read-only to us, which is enough only for --exact",
			     grant_access);
	} else {
		checkup__ok(checkup, "access", "%s; its memory can be read and written",
			    process__name(process));
	}
	return process;
}

static void check_holding(struct checkup *checkup, pid_t pid)
{
	if (kill(pid, 0) && errno == EPERM)
		checkup__add(checkup, "children", HEALTH_WARNING,
			     "its new children cannot be held, so their first objects are missed",
			     grant_kill);
	else
		checkup__ok(checkup, "children", "can be held until they are traced");
}

static void check_filter(struct checkup *checkup, pid_t pid)
{
	int tolerated = bootstrap__tolerated(pid);
	u64 mode = 0;

	procfs__status(pid, "Seccomp", 10, &mode);
	if (tolerated > 0)
		checkup__ok(checkup, "seccomp", "%s",
			    mode ? "a filter, which lets the gate map its pages" : "no filter");
	else
		checkup__add(
			checkup, "seccomp", HEALTH_WARNING,
			tolerated ? "a filter that cannot be read, so the gate stays out"
				  : "a filter that would punish the gate's mmap, so it stays out",
			(struct remedy){
				.fix = "use --exact, or allow executable anonymous mappings" });
}

static struct phrase describe_build(const struct interpreter *interpreter)
{
	struct phrase build = phrase_of("CPython %s", interpreter->version);
	char link[64], path[256] = "";

	if (interpreter->layout.free_threaded)
		phrase__add(&build, ", free-threaded");
	if (interpreter->debug)
		phrase__add(&build, ", a debug build");
	snprintf(link, sizeof(link), "/proc/self/fd/%d", binary__fd(interpreter->binary));
	if (readlink(link, path, sizeof(path) - 1) > 0)
		phrase__add(&build, ", in %s", path);
	return build;
}

static bool runs_python(pid_t pid)
{
	struct interpreter *interpreter;

	if (interpreter__open(pid, &interpreter))
		return false;
	interpreter__close(interpreter);
	return true;
}

/* `-p` takes such a wrapper for the sake of its children. */
static void check_wrapper(struct checkup *checkup, pid_t pid)
{
	pid_t *descendants, python = 0;
	int count = list_descendants(pid, &descendants);

	for (int i = 0; i < count && !python; i++)
		if (runs_python(descendants[i]))
			python = descendants[i];
	free(descendants);
	if (python)
		checkup__add(
			checkup, "python", HEALTH_WARNING,
			"not CPython itself, but its children can be traced",
			(struct remedy){ .fix = phrase_of("objsnoop doctor -p %d", python).text });
	else
		checkup__add(checkup, "python", HEALTH_FAILED, "not CPython, nor is any child",
			     (struct remedy){ .fix = "find the pid with `pgrep -a python`" });
}

static struct interpreter *check_python(struct checkup *checkup, struct process *process)
{
	struct interpreter *interpreter = NULL;
	int err = interpreter__find(process, &interpreter);

	if (err == -ENOENT)
		check_wrapper(checkup, process__pid(process));
	else if (err)
		checkup__said(checkup, "python", HEALTH_FAILED, err,
			      err == -EPERM || err == -EACCES ? grant_files : (struct remedy){ 0 });
	else
		checkup__ok(checkup, "python", "%s", describe_build(interpreter).text);
	return interpreter;
}

static size_t count_sites(const struct sites *sites, enum site_kind kind)
{
	size_t count = 0;

	for (size_t i = 0; i < sites->count; i++)
		count += sites->list[i].meaning.kind == kind;
	return count;
}

static struct sites *check_sites(struct checkup *checkup, const struct interpreter *interpreter)
{
	struct sites *sites = NULL;
	int err = sites__find(interpreter->binary, &interpreter->layout, &sites);
	struct phrase found;
	u32 unexplained;

	if (err) {
		checkup__said(checkup, "sites", HEALTH_FAILED, err, (struct remedy){ 0 });
		return NULL;
	}
	found = phrase_of("%zu in all, %zu for births and %zu for deaths", sites->count,
			  count_sites(sites, SITE_BIRTH), count_sites(sites, SITE_DEATH));
	unexplained = sites->unexplained + sites->unexplained_allocations;
	if (!unexplained) {
		checkup__ok(checkup, "sites", "%s; every use of the hooks is accounted for",
			    found.text);
		return sites;
	}
	phrase__add(&found, "; %u uses of the hooks are not understood, so counts may be low",
		    unexplained);
	checkup__add(checkup, "sites", HEALTH_WARNING, found.text,
		     (struct remedy){ .fix = "use another build of CPython, and report this one" });
	return sites;
}

void check_process(struct checkup *checkup, pid_t pid, bool repair)
{
	struct interpreter *interpreter;
	struct process *process;
	struct sites *sites;

	checkup__turn_to(checkup, pid);
	process = check_access(checkup, pid);
	if (!process)
		return;
	check_holding(checkup, pid);
	check_filter(checkup, pid);
	interpreter = check_python(checkup, process);
	sites = interpreter ? check_sites(checkup, interpreter) : NULL;
	if (sites)
		check_leftovers(checkup, interpreter, sites, repair);
	sites__free(sites);
	interpreter__free(interpreter);
	process__close(process);
}
