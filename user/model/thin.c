// SPDX-License-Identifier: BSD-2-Clause
#include "model/thin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct candidate {
	struct kind {
		u32 stack;
		u32 type;
		u16 size_class; /* how long a block lives may depend on its size */
		u16 buffer;	/* a resized string's has the string's type, yet no death */
	} kind;
	u32 weight;
	u64 address;
};

static int by_kind_and_weight(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return memcmp(&a->kind, &b->kind, sizeof(a->kind))
		       ?: (a->weight > b->weight) - (a->weight < b->weight);
}

static size_t list_candidates(const struct ledger *ledger, struct candidate *candidates)
{
	const struct tenant *tenant;
	size_t count = 0;

	table__for_each(&ledger->tenants, tenant) {
		if (tenant->dying || (u32)ledger->clock - tenant->clock <= TEMPORARY_BIRTHS)
			continue;
		candidates[count++] = (struct candidate){
			{ tenant->stack, tenant->type, __builtin_clzll(tenant->size | 1),
			  tenant->buffer },
			tenant->weight,
			tenant->address,
		};
	}
	qsort(candidates, count, sizeof(*candidates), by_kind_and_weight);
	return count;
}

static struct candidate merge(struct ledger *ledger, struct candidate a, struct candidate b,
			      unsigned short random[3])
{
	bool first = erand48(random) * ((double)a.weight + b.weight) < a.weight;
	struct candidate kept = first ? a : b;

	ledger__merge(ledger, ledger__find(ledger, kept.address),
		      ledger__find(ledger, first ? b.address : a.address));
	kept.weight = a.weight + b.weight;
	return kept;
}

int ledger__thin(struct ledger *ledger, u32 count, unsigned short random[3])
{
	struct candidate *candidates = calloc(ledger->tenants.count + 1, sizeof(*candidates));
	size_t left;

	if (!candidates)
		return -ENOMEM;
	left = list_candidates(ledger, candidates);
	for (u64 heaviest = 2; ledger->tenants.count > count && heaviest <= 1U << 31;
	     heaviest *= 2) {
		size_t kept = 0;

		for (size_t i = 0; i < left; i++) {
			struct candidate *last = kept ? &candidates[kept - 1] : NULL;

			if (last && ledger->tenants.count > count &&
			    !memcmp(&last->kind, &candidates[i].kind, sizeof(last->kind)) &&
			    (u64)last->weight + candidates[i].weight <= heaviest)
				*last = merge(ledger, *last, candidates[i], random);
			else
				candidates[kept++] = candidates[i];
		}
		left = kept;
	}
	free(candidates);
	return 0;
}
