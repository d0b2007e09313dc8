/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only) */
/* Packs a site's meaning, and the slot of its process, into the 64 bits of a probe's cookie. */
#pragma once

#include "site.h"

#define SITE_IDLE 31 /* does nothing, which shows what a bare trap costs */
#define OPERAND_OFFSET_BITS 18

union cookie {
	u64 bits;
	struct {
		u64 kind : 5;
		u64 slot : 10;
		u64 first_form : 2;
		u64 first_reg : 4;
		u64 second_form : 2;
		u64 second_reg : 4;
		s64 first_offset : OPERAND_OFFSET_BITS;
		s64 second_offset : OPERAND_OFFSET_BITS;
	};
};
