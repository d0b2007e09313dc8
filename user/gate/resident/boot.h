/* SPDX-License-Identifier: BSD-2-Clause */
/* The bootstrap's record and cell, as offsets, and the two system calls that it makes. */
#pragma once

#include "map.h"

#define RECORD_BASE 0
#define RECORD_TRACER 8
#define RECORD_TRAP 16
#define RECORD_CELL 24

#define CELL_RESULT 8
#define CELL_ARMED 16
#define CELL_HOLD 20

#define BOOT_MMAP 9
#define BOOT_CODE_PROTECTION 5		/* PROT_READ | PROT_EXEC */
#define BOOT_STATE_PROTECTION 3		/* PROT_READ | PROT_WRITE */
#define BOOT_MAP_FLAGS 0x104022		/* MAP_PRIVATE | ANONYMOUS | NORESERVE | FIXED_NOREPLACE */
#define BOOT_MESSAGE 0x800000000	/* GATE_MAPPED */
#define BOOT_BACKLOG 0xb5a7000000000000 /* GATE_MAGIC */
