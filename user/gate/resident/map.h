/* SPDX-License-Identifier: BSD-2-Clause */
/* The gate's mapping in the target, as offsets. C, assembly and the linker script all read this. */
#pragma once

#define GATE_MIRROR                                                                   \
	0x0 /* where a reference to the birth hook leads once its top byte is changed \
	     */
#define GATE_CODE 0x2000
#define GATE_TRAMPOLINES 0x8000
#define GATE_STATE 0x30000 /* from here on the pages are writable, and not executable */
#define GATE_LANES 0x40000
#define GATE_FILTER 0x100000
#define GATE_SET 0x210000
#define GATE_SIZE 0xa20000

#define GATE_FILTER_BITS 20
#define GATE_GRAIN_BITS 4 /* no two objects start in the same 16 bytes */

/* Fields that the assembly reads. state.h checks them. */
#define STATE_FILTER 0
#define STATE_TRACER 8
#define STATE_CALLEE 16
#define STATE_THREADED 24
#define LANE_COUNTDOWN 0
