/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/* Defines @name as the text of a file, which the Makefile must list as a prerequisite. */
#define EMBED_TEXT(name, path)                                                      \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                     \
	extern const char name[] __attribute__((visibility("hidden")))
