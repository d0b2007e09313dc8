/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/suggest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define MAX_WORD 32

/* Insertions, deletions, changes and swaps of neighbours each count as one. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
	int cost[MAX_WORD + 1][MAX_WORD + 1] = { 0 };

	for (int i = 0; i <= a_length; i++) {
		for (int j = 0; j <= b_length; j++) {
			int best = i + j;

			if (i && j) {
				best = cost[i - 1][j - 1] +
				       (tolower((unsigned char)a[i - 1]) != b[j - 1]);
				best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void suggestion__offer(struct suggestion *suggestion, const char *word)
{
	int typed_length = (int)strnlen(suggestion->typed, MAX_WORD);
	int length = (int)strnlen(word, MAX_WORD);
	int common = MIN(typed_length, length);
	int distance = edit_distance(suggestion->typed, typed_length, word, length);

	/* "func" and "freelist-hits" are near misses too. */
	if (common >= 3 && strncasecmp(suggestion->typed, word, common) == 0)
		distance = MIN(distance, 1);
	if (distance > (length > 4 ? 2 : 1))
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}
