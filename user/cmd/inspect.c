// SPDX-License-Identifier: BSD-2-Clause
#include "heap/inspect.h"

#include <stdlib.h>

#include "cmd/reader.h"
#include "output/inspection.h"
#include "python/resolve.h"
#include "util/log.h"

#define ATTEMPTS 5

static int describe(struct inspection *inspection, struct reader *reader,
		    const struct options *options)
{
	struct object object;
	int err = -EAGAIN;

	for (int attempt = 0; err == -EAGAIN && attempt < ATTEMPTS; attempt++) {
		memset(inspection, 0, sizeof(*inspection));
		memory__forget(&reader->memory);
		err = object__resolve(reader, options->operand, &object)
			      ?: inspection__describe(inspection, reader, &object, options->values);
	}
	if (err == -EAGAIN)
		return log_fail(
			err,
			"the %s at %#llx does not read as one: it keeps changing, or is no object; check the address",
			inspection->type, inspection->address);
	return err;
}

/* The middle of a tuple or a stale copy can look just like a header. Only the heap can tell. */
static int add_referrers(struct inspection *inspection, struct reader *reader, const char *operand)
{
	struct heap heap;
	int err = heap__read_aloud(&heap, reader);

	if (!err && inspection__find_referrers(inspection, &heap) && operand_is_address(operand) &&
	    !(inspection->sharing & (SHARING_STATIC | SHARING_IMMORTAL)))
		err = log_fail(
			-ENOENT,
			"no object at %#llx: what looks like a %s there is not allocated, and nothing refers to it; give what id() prints for a live object",
			inspection->address, inspection->type);
	heap__clear(&heap);
	return err;
}

static int report(const struct interpreter *interpreter, struct reader *reader, FILE *out,
		  const struct options *options)
{
	struct inspection *inspection = malloc(sizeof(*inspection));
	int err;

	if (!inspection)
		return log_fail(-ENOMEM, "out of memory");
	err = describe(inspection, reader, options)
		      ?: add_referrers(inspection, reader, options->operand);
	inspection->pid = process__pid(interpreter->process);
	inspection->version = interpreter->version;
	if (!err)
		err = (options->json ? json_inspection : text_inspection)(out, inspection);
	free(inspection);
	return err;
}

int cmd_inspect(const struct options *options)
{
	return run_reader(options, report);
}
