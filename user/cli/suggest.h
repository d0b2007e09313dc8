/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the word that a mistyped one was meant to be. */
#pragma once

struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is near enough */
	int distance;
};

void suggestion__offer(struct suggestion *suggestion, const char *word);
