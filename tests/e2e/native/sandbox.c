// SPDX-License-Identifier: BSD-2-Clause
/* For ctypes: confine("docker") and the like put the calling thread under a seccomp filter. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ON(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(verdict)
#define INSTALL(code) install(code, sizeof(code) / sizeof(*(code)))

static int install(struct sock_filter *code, unsigned short length)
{
	struct sock_fprog program = { length, code };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static int forbid_new_code(unsigned int verdict)
{
	struct sock_filter code[] = {
		LOAD(nr),	 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
		LOAD(args[2]),	 BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		RETURN(verdict), RETURN(SECCOMP_RET_ALLOW),
	};

	return INSTALL(code);
}

/* Kills for what a container's default filter only refuses, and for what injectors like to use. */
static int forbid_unusual_calls(void)
{
	struct sock_filter code[] = {
		LOAD(nr),
		ON(memfd_create, SECCOMP_RET_KILL_PROCESS),
		ON(ptrace, SECCOMP_RET_KILL_PROCESS),
		ON(bpf, SECCOMP_RET_KILL_PROCESS),
		ON(perf_event_open, SECCOMP_RET_KILL_PROCESS),
		ON(userfaultfd, SECCOMP_RET_KILL_PROCESS),
		ON(mount, SECCOMP_RET_ERRNO | EPERM),
		RETURN(SECCOMP_RET_ALLOW),
	};

	return INSTALL(code);
}

int confine(const char *policy)
{
	if (!strcmp(policy, "docker"))
		return forbid_unusual_calls();
	if (!strcmp(policy, "refuse"))
		return forbid_new_code(SECCOMP_RET_ERRNO | EPERM);
	/* The filter that kills is not the newest. */
	return forbid_new_code(SECCOMP_RET_KILL_PROCESS) || forbid_unusual_calls();
}
