/* SPDX-License-Identifier: BSD-2-Clause */
/* The bootstrap's record, as offsets, and the two system calls that it makes. */
#pragma once

#include "map.h"

#define BOOT_BASE 8
#define BOOT_TRACER 16
#define BOOT_RESULT 24
#define BOOT_ARMED 32
#define BOOT_HOLD 36
#define BOOT_TRAP 40

#define BOOT_MMAP 9
#define BOOT_CODE_PROTECTION 5		/* PROT_READ | PROT_EXEC */
#define BOOT_STATE_PROTECTION 3		/* PROT_READ | PROT_WRITE */
#define BOOT_MAP_FLAGS 0x104022		/* MAP_PRIVATE | ANONYMOUS | NORESERVE | FIXED_NOREPLACE */
#define BOOT_MESSAGE 0x800000000	/* GATE_MAPPED */
#define BOOT_BACKLOG 0xb5a7000000000000 /* GATE_MAGIC */
