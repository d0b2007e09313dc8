/* SPDX-License-Identifier: BSD-2-Clause */
/* The few kernel types that the programs use. CO-RE finds each field's real offset at load time. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	struct thread_struct thread;
};

#pragma clang attribute pop
