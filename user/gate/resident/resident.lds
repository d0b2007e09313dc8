/* SPDX-License-Identifier: BSD-2-Clause */
/* A flat image that runs at any address, with its data at fixed distances from it. */
#include "map.h"

SECTIONS
{
	. = GATE_CODE;
	.text : { *(.entries) *(.text*) *(.rodata*) }
	ASSERT(. <= GATE_TRAMPOLINES, "the gate's code has outgrown its place")
	.data : { *(.data*) *(.bss*) *(.got*) }
	ASSERT(SIZEOF(.data) == 0, "the gate may keep data only in its state")
	gate = GATE_STATE;
	lanes = GATE_LANES;
	filter = GATE_FILTER;
	watched = GATE_SET;
	/DISCARD/ : { *(*) }
}
