// SPDX-License-Identifier: BSD-2-Clause
/*
 * A reference is often made on one line and released on another, so a net above zero is not yet a
 * leak. No write says which reference it releases. What there is to go by: local variables cannot
 * leak, a pair of lines has equal and opposite nets, and a lone leak's net is the whole growth.
 */
#include "model/balance.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define HINTS 16
#define IN_FLIGHT_SHARE 50 /* nets may differ by one in this many, and still be called equal */

enum suspicion {
	SUSPICION_LOCAL,
	SUSPICION_STORED,
	SUSPICION_EXTENSION_RESULT,
	SUSPICION_EXTENSION,
};

struct books {
	const struct catalog *catalog;
	struct balance_line *lines;
	size_t count; /* of those that are unbalanced */
};

#define for_each_line(books, line)                                                               \
	for (struct balance_line *line = (books)->lines; line < (books)->lines + (books)->count; \
	     line++)

void balance__init(struct balance *balance)
{
	*balance = (struct balance){ .lines = TABLE_OF(struct balance_line, key) };
}

void balance__clear(struct balance *balance)
{
	table__clear(&balance->lines);
}

/* A line has many changes. This picks the one to show for it. */
static int interest(const struct refcount_change *change)
{
	if (!change->delta)
		return 0;
	if (change->extension.library && change->delta > 0)
		return 4;
	switch (change->reason) {
	case REASON_BORN:
		return 4;
	case REASON_UNKNOWN:
	case REASON_LOADED:
	case REASON_DROPPED:
		return 1;
	case REASON_PASSED:
	case REASON_RELEASED:
		return 2;
	default:
		return 3;
	}
}

int balance__add(struct balance *balance, const struct catalog *catalog,
		 const struct refcount_change *change)
{
	struct balance_key key = { catalog__stack(catalog, change->stack).frame,
				   catalog__app_frame(catalog, change->stack, NULL) };
	struct balance_line *line = table__get(&balance->lines, &key);

	if (!line)
		return -ENOMEM;
	struct refcount_change *example = change->delta > 0 ? &line->rise : &line->fall;

	if (interest(change) >= interest(example))
		*example = *change;
	if (change->extension.library)
		line->extension_net += change->delta;
	if (change->delta < 0) {
		line->decrements -= change->delta;
		balance->decrements -= change->delta;
		return 0;
	}
	line->increments += change->delta;
	balance->increments += change->delta;
	if (change->reason == REASON_BOUND_LOCAL)
		line->local_increments += change->delta;
	return 0;
}

static enum suspicion suspicion(const struct balance_line *line)
{
	if (line->extension_net > 0)
		return line->rise.result_used ? SUSPICION_EXTENSION_RESULT : SUSPICION_EXTENSION;
	return (s64)line->local_increments >= balance_line__net(line) ? SUSPICION_LOCAL
								      : SUSPICION_STORED;
}

static bool about_equal(s64 a, s64 b)
{
	return llabs(a - b) <= MAX(a, b) / IN_FLIGHT_SHARE + (MIN(a, b) > 2);
}

static int nearness(const struct books *books, const struct balance_line *a,
		    const struct balance_line *b)
{
	struct frame one = catalog__frame(books->catalog, a->key.frame);
	struct frame other = catalog__frame(books->catalog, b->key.frame);

	if (one.file != other.file)
		return 0;
	return one.function == other.function ? 2 : 1;
}

static bool same_kind(const struct balance_line *maker, const struct balance_line *releaser)
{
	enum reason made = maker->rise.reason, released = releaser->fall.reason;

	/* A result need not be bound: its caller may drop it, or pass it on. */
	if (made == REASON_RETURNED && (released == REASON_DROPPED || released == REASON_RELEASED))
		return true;
	return (made == REASON_BORN || made == REASON_BOUND || made == REASON_BOUND_LOCAL ||
		made == REASON_RETURNED) ==
	       (released == REASON_LEFT_SCOPE || released == REASON_DELETED ||
		released == REASON_REBOUND);
}

static bool same_amount(const struct balance_line *maker, const struct balance_line *releaser)
{
	return about_equal((s64)maker->kept, (s64)releaser->spare);
}

static int fit(const struct books *books, const struct balance_line *maker,
	       const struct balance_line *releaser)
{
	return 8 * same_kind(maker, releaser) + 4 * same_amount(maker, releaser) +
	       nearness(books, maker, releaser);
}

typedef bool pairing(const struct balance_line *maker, const struct balance_line *releaser);

static struct balance_line *best_releaser(const struct books *books,
					  const struct balance_line *maker, pairing *allowed)
{
	struct balance_line *best = NULL;

	for_each_line(books, line)
		if (line->spare && (!allowed || allowed(maker, line)) &&
		    (!best || fit(books, maker, line) > fit(books, maker, best)))
			best = line;
	return best;
}

static void pay_off(const struct books *books, struct balance_line *maker, pairing *allowed)
{
	struct balance_line *releaser;

	while (maker->kept && (releaser = best_releaser(books, maker, allowed))) {
		u64 paid = MIN(maker->kept, releaser->spare);

		maker->kept -= paid;
		releaser->spare -= paid;
	}
}

static void pay_all(const struct books *books, enum suspicion most,
		    const struct balance_line *except, pairing *allowed)
{
	for (enum suspicion level = 0; level <= most; level++)
		for_each_line(books, line)
			if (line != except && suspicion(line) == level)
				pay_off(books, line, allowed);
}

/*
 * Below HINTS are mere hints: it is app code, it is seen to store the reference, and it is far from
 * the release that would suit it.
 */
static int guilt(const struct books *books, const struct balance_line *line)
{
	const struct balance_line *releaser = best_releaser(books, line, same_kind);
	bool app = catalog__frame(books->catalog, line->key.frame).app;
	bool stores =
		line->rise.reason == REASON_CONTAINED || line->rise.reason == REASON_ATTRIBUTE;

	return HINTS * (2 * (int)suspicion(line) + !releaser) + 8 * app + 4 * stores +
	       (releaser ? 2 - nearness(books, line, releaser) : 0);
}

static bool explains(const struct balance_line *line, s64 growth)
{
	return line->kept && about_equal((s64)line->kept, growth);
}

static struct balance_line *find_lone_leak(const struct books *books, s64 growth)
{
	struct balance_line *leak = NULL;

	for_each_line(books, line)
		if (explains(line, growth) && (!leak || guilt(books, line) >= guilt(books, leak)))
			leak = line;
	for_each_line(books, line)
		line->tied = leak && line != leak && explains(line, growth) &&
			     guilt(books, line) / HINTS == guilt(books, leak) / HINTS;
	return leak;
}

static int compare_lines(const void *left, const void *right)
{
	const struct balance_line *a = left, *b = right;
	const s64 differences[] = {
		(s64)(b->kept - a->kept),
		b->tied - a->tied,
		llabs(balance_line__net(b)) - llabs(balance_line__net(a)),
		balance_line__net(b) - balance_line__net(a),
		(s64)(b->increments - a->increments),
		(s64)a->key.frame - b->key.frame,
		(s64)a->key.app - b->key.app,
	};

	for (size_t i = 0; i < ARRAY_SIZE(differences); i++)
		if (differences[i])
			return differences[i] < 0 ? -1 : 1;
	return 0;
}

struct balance_line *balance__settle(const struct balance *balance, const struct catalog *catalog)
{
	size_t count = balance->lines.count;
	struct books books = { catalog, calloc(count + 1, sizeof(*books.lines)), 0 };

	if (!books.lines || !count)
		return books.lines;
	memcpy(books.lines, balance->lines.items, count * sizeof(*books.lines));
	qsort(books.lines, count, sizeof(*books.lines), compare_lines);
	for (; books.count < count && balance_line__net(&books.lines[books.count]); books.count++) {
		struct balance_line *line = &books.lines[books.count];

		line->kept = MAX(balance_line__net(line), 0);
		line->spare = MAX(-balance_line__net(line), 0);
	}

	pay_all(&books, SUSPICION_LOCAL, NULL, same_kind);

	struct balance_line *leak =
		find_lone_leak(&books, (s64)(balance->increments - balance->decrements));

	pay_all(&books, SUSPICION_EXTENSION, leak, same_amount);
	pay_all(&books, SUSPICION_EXTENSION, leak, same_kind);
	pay_all(&books, SUSPICION_EXTENSION, leak, NULL);
	if (leak)
		pay_off(&books, leak, NULL);
	qsort(books.lines, count, sizeof(*books.lines), compare_lines);
	return books.lines;
}
