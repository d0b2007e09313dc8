// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/reader.h"
#include "heap/census.h"
#include "output/census.h"
#include "util/clock.h"
#include "util/log.h"

#define TEXT_TYPES 5 /* whose holders are shown */
#define TEXT_HOLDERS 3
#define JSON_TYPES 20
#define MANY_HOLDERS 10

static struct census_request request_of(const struct options *options)
{
	struct census_request request = {
		.patterns = options->types.items,
		.pattern_count = options->types.count,
		.examined = options->json ? JSON_TYPES : TEXT_TYPES,
		.holders = options->json ? MANY_HOLDERS : TEXT_HOLDERS,
		.values = options->values,
	};

	if (request.pattern_count) {
		request.examined = SIZE_MAX;
		request.holders = options->rows > MANY_HOLDERS ? options->rows : MANY_HOLDERS;
	} else if (options->json && options->rows) {
		request.examined = options->rows;
	}
	return request;
}

static int report(const struct interpreter *interpreter, struct reader *reader, FILE *out,
		  const struct options *options)
{
	struct census_request request = request_of(options);
	struct census census = { 0 };
	u64 start = now_ns();
	struct heap heap;
	int err = heap__read_aloud(&heap, reader);

	if (!err && census__take(&census, &heap, &request))
		err = log_fail(-ENOMEM, "out of memory");
	census.pid = process__pid(interpreter->process);
	census.version = interpreter->version;
	census.seconds = (double)(now_ns() - start) / NS_PER_SECOND;
	if (!err)
		err = (options->json ? json_census : text_census)(out, &census, options->rows);
	if (!err && request.pattern_count && !census.row_count)
		log_note(
			"no live object matches --type; `objsnoop heap -p %d -n 100` lists the names",
			census.pid);
	census__clear(&census);
	heap__clear(&heap);
	return err;
}

int cmd_heap(const struct options *options)
{
	return run_reader(options, report);
}
