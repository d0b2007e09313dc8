/* SPDX-License-Identifier: BSD-2-Clause */
/* Numbers for streams of millions of lines, where printf would be most of the cost. */
#pragma once

#include <math.h>
#include <stdio.h>

#include "types.h"

static inline void put_number(FILE *out, u64 value, unsigned int base, int width, char fill)
{
	char digits[20];
	int count = 0;

	do {
		digits[count++] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	for (; width > count; width--)
		putc_unlocked(fill, out);
	while (count)
		putc_unlocked(digits[--count], out);
}

static inline void put_digits(FILE *out, u64 value, int width, char fill)
{
	put_number(out, value, 10, width, fill);
}

/* @width is that of the whole part. */
static inline void put_six_decimals(FILE *out, double value, int width)
{
	u64 millionths;

	if (value < 0 || value >= 1e12) {
		fprintf(out, "%*.6f", width + 7, value);
		return;
	}
	millionths = llround(value * 1e6);
	put_digits(out, millionths / 1000000, width, ' ');
	putc_unlocked('.', out);
	put_digits(out, millionths % 1000000, 6, '0');
}
