// SPDX-License-Identifier: BSD-2-Clause
/* The kernel is the oracle: random filters decide the error of a real system call. */
#include <errno.h>
#include <linux/audit.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "gate/seccomp.h"

#define HEAD 6
#define BODY 24
#define TAIL 4
#define LENGTH (HEAD + BODY + TAIL)
#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, k))

static u32 below(u32 limit)
{
	return lrand48() % limit;
}

static struct sock_filter random_step(u32 left)
{
	static const u16 sums[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR };
	static const u16 with_constants[] = { BPF_DIV, BPF_LSH, BPF_RSH };
	static const u16 tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const u16 moves[] = { BPF_ST,
				     BPF_STX,
				     BPF_LD | BPF_MEM,
				     BPF_LDX | BPF_MEM,
				     BPF_MISC | BPF_TAX,
				     BPF_MISC | BPF_TXA,
				     BPF_ALU | BPF_NEG };
	u16 source = below(2) ? BPF_X : BPF_K;
	u32 reach = left < 3 ? left + 1 : 3;

	switch (below(6)) {
	case 0:
		return STATEMENT(BPF_LD | BPF_W | BPF_ABS,
				 offsetof(struct seccomp_data, args) + sizeof(u32) * below(4));
	case 1:
		return STATEMENT(BPF_ALU | with_constants[below(3)], 1 + below(5));
	case 2:
		return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[below(4)] | source, below(100),
						    below(reach), below(reach));
	case 3:
		return STATEMENT(moves[below(ARRAY_SIZE(moves))], 0);
	default:
		return STATEMENT(BPF_ALU | sums[below(6)] | source, below(100));
	}
}

/* Fails getppid() with an error from 1 to 128 that depends on its arguments. */
static void random_filter(struct sock_filter code[LENGTH])
{
	u32 at = 0;

	code[at++] = STATEMENT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
	code[at++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
	code[at++] = STATEMENT(BPF_RET, SECCOMP_RET_ALLOW);
	code[at++] = STATEMENT(BPF_ST, 0);
	code[at++] = STATEMENT(BPF_LDX | BPF_IMM, below(100));
	code[at++] = STATEMENT(BPF_JMP | BPF_JA, below(2));
	for (u32 left = BODY; left--;)
		code[at++] = random_step(left);
	code[at++] = STATEMENT(BPF_ALU | BPF_AND, 127);
	code[at++] = STATEMENT(BPF_ALU | BPF_ADD, 1);
	code[at++] = STATEMENT(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO);
	code[at] = STATEMENT(BPF_RET | BPF_A, 0);
}

static int ask_kernel(struct sock_filter code[LENGTH], const struct seccomp_data *call)
{
	struct sock_fprog program = { LENGTH, code };
	pid_t child = fork();
	int status;

	if (!child) {
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
			_exit(255);
		_exit(syscall(SYS_getppid, call->args[0], call->args[1]) < 0 ? errno : 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WEXITSTATUS(status);
}

static void random_filters_give_the_kernels_verdict(void **state)
{
	(void)state;
	srand48(1);
	for (int trial = 0; trial < 300; trial++) {
		struct seccomp_data call = {
			SYS_getppid, AUDIT_ARCH_X86_64, 0, { (u64)mrand48() * 1000003, below(100) }
		};
		struct sock_filter code[LENGTH];

		random_filter(code);
		assert_int_equal(seccomp__run(code, LENGTH, &call),
				 SECCOMP_RET_ERRNO | ask_kernel(code, &call));
	}
}

static void a_filter_that_runs_off_its_end_kills(void **state)
{
	struct sock_filter code[] = { BPF_STMT(BPF_JMP | BPF_JA, ~0U),
				      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW) };

	(void)state;
	assert_int_equal(seccomp__run(code, 2, &(struct seccomp_data){ 0 }),
			 SECCOMP_RET_KILL_PROCESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_filters_give_the_kernels_verdict),
		cmocka_unit_test(a_filter_that_runs_off_its_end_kills),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
