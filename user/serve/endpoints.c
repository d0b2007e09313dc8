// SPDX-License-Identifier: BSD-2-Clause
#include "serve/endpoints.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output/pprof.h"
#include "output/prometheus.h"
#include "serve/listener.h"
#include "session/loop.h"
#include "target/procfs.h"
#include "util/clock.h"

#define MAX_WAITING 4
#define MAX_SECONDS 3600
#define TICK_SECONDS 0.1
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define INDEX "/metrics\n/debug/pprof/allocs\n/debug/pprof/heap\n"

struct heap_request {
	struct evhttp_request *request; /* NULL for a vacant place */
	enum pprof_value shown;
	char service[256]; /* "" for all */
	long seconds;	   /* 0 for the totals */
	bool begun;
	double since; /* in the fleet's seconds */
	struct table heap;
};

struct endpoints {
	const struct catalog *catalog;
	struct listener *listener;
	struct loop_source *sources;
	struct fleet fleet;
	u64 refused;
	struct heap_request waiting[MAX_WAITING];
};

static void reply(struct evhttp_request *request, int status, const char *content_type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));
	evhttp_add_header(headers, "Content-Type", content_type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Connection", "close");
	evhttp_send_reply(request, status, NULL, NULL);
}

static void reply_text(struct evhttp_request *request, int status, const char *text)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	evbuffer_drain(body, evbuffer_get_length(body));
	evbuffer_add(body, text, strlen(text));
	/* With it, pprof shows the text of an error. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	reply(request, status, PLAIN_TEXT);
}

static ssize_t write_body(void *body, const char *data, size_t size)
{
	return evbuffer_add(body, data, size) ? 0 : (ssize_t)size;
}

static FILE *open_body(struct evhttp_request *request)
{
	return fopencookie(evhttp_request_get_output_buffer(request), "w",
			   (cookie_io_functions_t){ .write = write_body });
}

static void reply_body(struct evhttp_request *request, FILE *body, int err,
		       const char *content_type)
{
	bool failed = !body || err || ferror(body);

	if ((body && fclose(body)) || failed)
		reply_text(request, HTTP_INTERNAL, "out of memory\n");
	else
		reply(request, HTTP_OK, content_type);
}

static void serve_metrics(struct endpoints *endpoints, struct evhttp_request *request)
{
	struct own_usage own = { clock_ns(CLOCK_PROCESS_CPUTIME_ID), 0, endpoints->refused };
	FILE *body = open_body(request);

	procfs__status(getpid(), "VmRSS", 10, &own.rss);
	own.rss *= 1024;
	if (body)
		prometheus_metrics(body, endpoints->catalog, &endpoints->fleet, &own);
	reply_body(request, body, 0, "text/plain; version=0.0.4; charset=utf-8");
}

static int write_heap(const struct endpoints *endpoints, const struct heap_request *asked,
		      FILE *out)
{
	const struct fleet *fleet = &endpoints->fleet;
	struct pprof_header header = { .time = fleet->updated,
				       .duration =
					       asked->seconds ? fleet->seconds - asked->since : 0,
				       .shown = asked->shown };
	struct pprof *pprof = pprof__begin(out, endpoints->catalog, &header);
	const struct heap_entry *entry;
	u64 lost = 0;

	for (int group = 0; group < MAX_GROUPS; group++)
		for (int loss = 0; loss < LOSS_COUNT; loss++)
			lost += fleet->groups[group].usage.losses[loss];
	pprof__comment(pprof, phrase_of("objsnoop, %s, lost %llu since it started",
					mode_name(fleet->mode), lost)
				      .text);
	table__for_each(&asked->heap, entry) {
		const struct group *group = &fleet->groups[entry->key.pid];

		if (*asked->service &&
		    strcmp(asked->service, catalog__name(endpoints->catalog, group->service)) != 0)
			continue;
		pprof__add(pprof, &(struct pprof_sample){
					  entry->key.stack,
					  entry->key.type,
					  { entry->allocated_objects, entry->allocated_bytes,
					    entry->alive_objects, entry->alive_bytes },
					  group->service,
					  group->container,
				  });
	}
	return pprof__end(pprof);
}

static void vacate(struct heap_request *asked)
{
	table__clear(&asked->heap);
	asked->request = NULL;
}

static void answer_heap(struct endpoints *endpoints, struct heap_request *asked, int err)
{
	FILE *body = open_body(asked->request);

	err = err ?: fleet__snapshot(&endpoints->fleet, &asked->heap, 1);
	if (body && !err)
		err = write_heap(endpoints, asked, body);
	listener__hold(endpoints->listener, asked->request, false);
	reply_body(asked->request, body, err, "application/octet-stream");
	vacate(asked);
}

static bool parse_query(struct heap_request *asked)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(asked->request));
	struct evkeyvalq pairs;
	const char *seconds;
	char *end = NULL;
	bool valid = !evhttp_parse_query_str(query ?: "", &pairs);

	seconds = evhttp_find_header(&pairs, "seconds");
	if (seconds) {
		asked->seconds = strtol(seconds, &end, 10);
		valid &= !*end && asked->seconds > 0 && asked->seconds <= MAX_SECONDS;
	}
	snprintf(asked->service, sizeof(asked->service), "%s",
		 evhttp_find_header(&pairs, "service") ?: "");
	evhttp_clear_headers(&pairs);
	return valid;
}

static void serve_heap(struct endpoints *endpoints, struct evhttp_request *request,
		       enum pprof_value shown)
{
	struct heap_request asked = { .request = request, .shown = shown, .heap = HEAP_TABLE };

	if (!parse_query(&asked)) {
		reply_text(request, HTTP_BADREQUEST,
			   "the query takes service=NAME, and seconds=N from 1 to 3600\n");
		return;
	}
	if (!asked.seconds) {
		answer_heap(endpoints, &asked, 0);
		return;
	}
	for (int i = 0; i < MAX_WAITING; i++) {
		if (!endpoints->waiting[i].request) {
			endpoints->waiting[i] = asked;
			listener__hold(endpoints->listener, request, true);
			return;
		}
	}
	reply_text(request, HTTP_SERVUNAVAIL,
		   "four timed profiles are under way; try again later\n");
}

static bool is_path(const char *path, const char *known)
{
	size_t length = strlen(known);

	return !strncmp(path, known, length) && (!path[length] || !strcmp(path + length, "/"));
}

static void route(struct evhttp_request *request, void *endpoints)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";

	if (is_path(path, "/metrics"))
		serve_metrics(endpoints, request);
	else if (is_path(path, "/debug/pprof/allocs"))
		serve_heap(endpoints, request, PPROF_ALLOC_SPACE);
	else if (is_path(path, "/debug/pprof/heap"))
		serve_heap(endpoints, request, PPROF_INUSE_SPACE);
	else if (is_path(path, "") || is_path(path, "/debug/pprof"))
		reply_text(request, HTTP_OK, INDEX);
	else
		reply_text(request, HTTP_NOTFOUND, "not found; objsnoop serves\n" INDEX);
}

static void tick(void *ctx)
{
	struct endpoints *endpoints = ctx;

	for (int i = 0; i < MAX_WAITING; i++) {
		struct heap_request *asked = &endpoints->waiting[i];

		if (asked->request && listener__abandoned(asked->request)) {
			listener__hold(endpoints->listener, asked->request, false);
			reply_text(asked->request, HTTP_BADREQUEST, "the client hung up\n");
			vacate(asked);
		}
	}
	listener__sweep(endpoints->listener);
}

/* A timed profile is of whole intervals, from the one that was under way at the request. */
int endpoints__add(struct endpoints *endpoints, const struct profile *interval, u64 refused)
{
	struct fleet *fleet = &endpoints->fleet;
	struct heap_request *asked;

	endpoints->refused = refused;
	for (asked = endpoints->waiting; asked < endpoints->waiting + MAX_WAITING; asked++) {
		if (!asked->request || asked->begun)
			continue;
		asked->begun = true;
		asked->since = fleet->seconds;
		if (fleet__snapshot(fleet, &asked->heap, -1))
			answer_heap(endpoints, asked, -ENOMEM);
	}
	if (fleet__add(fleet, interval))
		return log_fail(-ENOMEM, "out of memory");
	for (asked = endpoints->waiting; asked < endpoints->waiting + MAX_WAITING; asked++)
		if (asked->request &&
		    fleet->seconds - asked->since >= (double)asked->seconds - interval->seconds / 2)
			answer_heap(endpoints, asked, 0);
	return 0;
}

int endpoints__new(struct event_base *loop, const struct catalog *catalog,
		   const struct sockaddr_storage *address, enum mode mode, struct endpoints **out)
{
	struct endpoints *endpoints = calloc(1, sizeof(*endpoints));
	int err;

	if (!endpoints)
		return log_fail(-ENOMEM, "out of memory");
	endpoints->catalog = catalog;
	fleet__init(&endpoints->fleet);
	endpoints->fleet.mode = mode;
	endpoints->fleet.updated = (double)clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
	err = listener__new(loop, address, route, endpoints, &endpoints->listener)
		      ?: loop__every(loop, &endpoints->sources, TICK_SECONDS, tick, endpoints);
	if (err)
		endpoints__free(endpoints);
	else
		*out = endpoints;
	return err;
}

void endpoints__free(struct endpoints *endpoints)
{
	if (!endpoints)
		return;
	loop__free(NULL, endpoints->sources);
	listener__free(endpoints->listener);
	for (int i = 0; i < MAX_WAITING; i++)
		vacate(&endpoints->waiting[i]);
	fleet__clear(&endpoints->fleet);
	free(endpoints);
}

const char *endpoints__address(const struct endpoints *endpoints)
{
	return listener__address(endpoints->listener);
}
