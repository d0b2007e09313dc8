// SPDX-License-Identifier: BSD-2-Clause
/* Protobuf messages that follow one another merge, so a profile is written a piece at a time. */
#include "output/pprof.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "pprof.pb-c.h"
#include "util/escape.h"

#define MAX_LOCATIONS (4 * MAX_FRAMES + 2)
#define BATCH 65536
#define LARGEST_PIECE 32768
#define GZIP_WINDOW (15 + 16)

struct function_key {
	u32 name;
	u32 file;
	s32 first_line;
};

struct function {
	struct function_key key;
};

struct pprof {
	FILE *out;
	const struct catalog *catalog;
	bool without_bytes;
	bool failed;
	/* Ids in the profile, by ids in the catalog; 0 until first used. */
	u32 *strings;
	u32 *frames;
	u32 *types;
	struct table functions;
	u32 string_count;
	u32 location_count;
	u32 service_key;
	u32 container_key;
	z_stream gzip;
	size_t used;
	u8 batch[BATCH + LARGEST_PIECE];
};

static void compress_batch(struct pprof *pprof, int flush)
{
	u8 packed[16384];

	pprof->gzip.next_in = pprof->batch;
	pprof->gzip.avail_in = pprof->used;
	do {
		pprof->gzip.next_out = packed;
		pprof->gzip.avail_out = sizeof(packed);
		deflate(&pprof->gzip, flush);
		fwrite(packed, 1, sizeof(packed) - pprof->gzip.avail_out, pprof->out);
	} while (!pprof->gzip.avail_out);
	pprof->used = 0;
}

static void put(struct pprof *pprof, const Pprof__Profile *piece)
{
	pprof->used += pprof__profile__pack(piece, pprof->batch + pprof->used);
	if (pprof->used >= BATCH)
		compress_batch(pprof, Z_NO_FLUSH);
}

/* pprof prints names to terminals as they are. */
static u32 put_string(struct pprof *pprof, const char *text)
{
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	char *escaped = TERMINAL_TEXT(text);

	piece.n_string_table = 1;
	piece.string_table = &escaped;
	put(pprof, &piece);
	return pprof->string_count++;
}

static u32 string_of(struct pprof *pprof, u32 name)
{
	if (name && !pprof->strings[name])
		pprof->strings[name] = put_string(pprof, catalog__name(pprof->catalog, name));
	return pprof->strings[name];
}

static u32 function_of(struct pprof *pprof, struct frame frame)
{
	struct function_key key = { frame.function, frame.file, frame.first_line };
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	u32 known = pprof->functions.count;
	struct function *entry = table__get(&pprof->functions, &key);

	pprof->failed |= !entry;
	function.id = entry ? table__index(&pprof->functions, entry) + 1 : 0;
	if (function.id <= known)
		return function.id;
	/* With its module: pprof adds up all functions of one name. */
	function.name = frame.file ? put_string(pprof, format_call(pprof->catalog, frame).text)
				   : string_of(pprof, frame.function);
	function.filename = string_of(pprof, frame.file);
	function.start_line = frame.first_line;
	piece.n_function = 1;
	piece.function = (Pprof__Function *[]){ &function };
	put(pprof, &piece);
	return function.id;
}

static u32 put_location(struct pprof *pprof, struct frame frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	line.function_id = function_of(pprof, frame);
	line.line = frame.line > 0 ? frame.line : 0;
	location.id = ++pprof->location_count;
	location.mapping_id = 1;
	location.n_line = 1;
	location.line = (Pprof__Line *[]){ &line };
	piece.n_location = 1;
	piece.location = (Pprof__Location *[]){ &location };
	put(pprof, &piece);
	return location.id;
}

static bool is_written(const struct pprof *pprof, enum pprof_value value)
{
	return !pprof->without_bytes || value == PPROF_ALLOC_OBJECTS ||
	       value == PPROF_INUSE_OBJECTS;
}

static void put_header(struct pprof *pprof, const struct pprof_header *header)
{
	static const char *const names[] = { "alloc_objects", "alloc_space", "inuse_objects",
					     "inuse_space" };
	Pprof__ValueType types[PPROF_VALUES + 1], *pointers[PPROF_VALUES];
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	u32 units[2];

	put_string(pprof, "");
	units[0] = put_string(pprof, "count");
	units[1] = put_string(pprof, "bytes");
	pprof->service_key = put_string(pprof, "service");
	pprof->container_key = put_string(pprof, "container");
	for (enum pprof_value value = 0; value < PPROF_VALUES; value++) {
		pprof__value_type__init(&types[value]);
		if (!is_written(pprof, value))
			continue;
		types[value].type = put_string(pprof, names[value]);
		types[value].unit = units[value % 2];
		pointers[piece.n_sample_type++] = &types[value];
	}
	piece.sample_type = pointers;
	piece.default_sample_type = types[header->shown].type;
	piece.period_type = &types[PPROF_VALUES];
	pprof__value_type__init(piece.period_type);
	piece.period_type->type = put_string(pprof, "space");
	piece.period_type->unit = units[1];
	piece.period = 1;
	piece.time_nanos = llround(header->time * NS_PER_SECOND);
	piece.duration_nanos = llround(header->duration * NS_PER_SECOND);
	/* It tells clients that there is nothing left to symbolize. */
	mapping.id = 1;
	mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
	piece.n_mapping = 1;
	piece.mapping = (Pprof__Mapping *[]){ &mapping };
	put(pprof, &piece);
}

static void release(struct pprof *pprof)
{
	deflateEnd(&pprof->gzip);
	table__clear(&pprof->functions);
	free(pprof->strings);
	free(pprof->frames);
	free(pprof->types);
	free(pprof);
}

struct pprof *pprof__begin(FILE *out, const struct catalog *catalog,
			   const struct pprof_header *header)
{
	struct pprof *pprof = calloc(1, sizeof(*pprof));

	if (!pprof)
		return NULL;
	pprof->out = out;
	pprof->catalog = catalog;
	pprof->without_bytes = header->without_bytes;
	pprof->strings = calloc(catalog__name_count(catalog), sizeof(u32));
	pprof->types = calloc(catalog__name_count(catalog), sizeof(u32));
	pprof->frames = calloc(catalog__frame_count(catalog), sizeof(u32));
	pprof->functions = TABLE_OF(struct function, key);
	if (!pprof->strings || !pprof->types || !pprof->frames ||
	    deflateInit2(&pprof->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8,
			 Z_DEFAULT_STRATEGY)) {
		release(pprof);
		return NULL;
	}
	put_header(pprof, header);
	return pprof;
}

void pprof__comment(struct pprof *pprof, const char *text)
{
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	if (!pprof)
		return;
	piece.n_comment = 1;
	piece.comment = (int64_t[]){ put_string(pprof, text) };
	put(pprof, &piece);
}

static size_t locate(struct pprof *pprof, const struct pprof_sample *sample, uint64_t *locations)
{
	size_t count = 0;

	if (!pprof->types[sample->type])
		pprof->types[sample->type] =
			put_location(pprof, (struct frame){ .function = sample->type });
	locations[count++] = pprof->types[sample->type];
	for (u32 id = sample->stack; id && count < MAX_LOCATIONS;) {
		struct stack stack = catalog__stack(pprof->catalog, id);

		if (!pprof->frames[stack.frame])
			pprof->frames[stack.frame] =
				put_location(pprof, catalog__frame(pprof->catalog, stack.frame));
		locations[count++] = pprof->frames[stack.frame];
		id = stack.caller;
	}
	return count;
}

void pprof__add(struct pprof *pprof, const struct pprof_sample *sample)
{
	Pprof__Label service = PPROF__LABEL__INIT, container = PPROF__LABEL__INIT;
	Pprof__Sample message = PPROF__SAMPLE__INIT;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	uint64_t locations[MAX_LOCATIONS];
	int64_t values[PPROF_VALUES];
	bool any = false;

	for (enum pprof_value value = 0; pprof && value < PPROF_VALUES; value++) {
		if (is_written(pprof, value))
			any |= (values[message.n_value++] = sample->values[value]) != 0;
	}
	if (!any)
		return;
	message.value = values;
	message.n_location_id = locate(pprof, sample, locations);
	message.location_id = locations;
	service.key = pprof->service_key;
	service.str = string_of(pprof, sample->service);
	container.key = pprof->container_key;
	container.str = string_of(pprof, sample->container);
	message.n_label = !sample->service ? 0 : sample->container ? 2 : 1;
	message.label = (Pprof__Label *[]){ &service, &container };
	piece.n_sample = 1;
	piece.sample = (Pprof__Sample *[]){ &message };
	put(pprof, &piece);
}

int pprof__end(struct pprof *pprof)
{
	bool failed = !pprof || pprof->failed;

	if (pprof) {
		compress_batch(pprof, Z_FINISH);
		release(pprof);
	}
	return failed ? log_fail(-ENOMEM, "out of memory for the pprof profile") : 0;
}

int pprof_report(FILE *out, const struct view *view)
{
	bool without_bytes = view->span->unknown & UNKNOWN_BYTES;
	/* No duration: to some clients it would make the figures in use look like changes. */
	struct pprof_header header = {
		.time = view->span->start,
		.shown = without_bytes ? PPROF_ALLOC_OBJECTS : PPROF_ALLOC_SPACE,
		.without_bytes = without_bytes,
	};
	struct pprof *pprof = pprof__begin(out, view->catalog, &header);
	struct caveats caveats;
	const struct cell *cell;

	pprof__comment(pprof, phrase_of("%s  %s", view__subject(view).text,
					format_duration(view->span->seconds * 1e9).text)
				      .text);
	view__caveats(view, TOPIC_OBJECTS, &caveats);
	for (int i = 0; i < caveats.count; i++)
		pprof__comment(pprof, caveats.list[i].text);
	table__for_each(&view->total->cells, cell) {
		struct row row = view__cell(view, cell);

		pprof__add(pprof, &(struct pprof_sample){
					  .stack = cell->key.stack,
					  .type = cell->key.type,
					  .values = { (s64)row.counts.born, (s64)row.counts.bytes,
						      row.alive, row.alive_bytes },
				  });
	}
	return pprof__end(pprof);
}
