// SPDX-License-Identifier: BSD-2-Clause
#include "serve/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"

#define MAX_CONNECTIONS 32
#define CONNECTION_NS (30 * NS_PER_SECOND)
#define GRACE_NS (NS_PER_SECOND / 4) /* before a connection may be ended to make room */
#define MAX_HEADER_BYTES 8192
#define BACKLOG 128
#define ADDRESS_TEXT (INET6_ADDRSTRLEN + 8)

/* libevent 2.1 neither counts connections nor says when one ends, so each is kept a reference to.
 */
struct connection {
	struct bufferevent *stream;
	u64 since_ns;
	bool held;
};

struct listener {
	struct evhttp *http;
	struct evconnlistener *socket;
	struct connection connections[MAX_CONNECTIONS];
	char address[ADDRESS_TEXT];
};

int parse_listen_address(const char *text, struct sockaddr_storage *address)
{
	struct sockaddr_in6 *six = (struct sockaddr_in6 *)address;
	struct sockaddr_in *four = (struct sockaddr_in *)address;
	const char *colon = text ? strrchr(text, ':') : NULL;
	const char *digits = colon ? colon + 1 : text;
	char host[ADDRESS_TEXT] = "", *end = host;
	long port = text ? strtol(digits, &end, 10) : DEFAULT_PORT;
	bool valid = end != digits && !*end && port >= 0 && port <= UINT16_MAX;
	size_t length;

	*address = (struct sockaddr_storage){ .ss_family = AF_INET };
	snprintf(host, sizeof(host), "%.*s", colon ? (int)(colon - text) : 0, colon ? text : "");
	length = strlen(host);
	four->sin_port = htons(port);
	if (!length || !strcasecmp(host, "localhost")) {
		four->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	} else if (host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		six->sin6_family = AF_INET6;
		valid &= inet_pton(AF_INET6, host + 1, &six->sin6_addr) == 1;
	} else {
		valid &= inet_pton(AF_INET, host, &four->sin_addr) == 1;
	}
	if (!valid)
		return log_fail(
			-EINVAL,
			"--listen '%s' is not an address and port; write it as 127.0.0.1:%d, 0.0.0.0:%d or [::1]:%d",
			text, DEFAULT_PORT, DEFAULT_PORT, DEFAULT_PORT);
	return 0;
}

static void describe_address(char *out, const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
	const struct sockaddr_in *four = (const struct sockaddr_in *)address;
	char host[INET6_ADDRSTRLEN] = "";
	bool is_six = address->ss_family == AF_INET6;

	inet_ntop(address->ss_family, is_six ? (const void *)&six->sin6_addr : &four->sin_addr,
		  host, sizeof(host));
	snprintf(out, ADDRESS_TEXT, is_six ? "[%s]:%u" : "%s:%u", host, ntohs(four->sin_port));
}

/* Returns how many places are vacant. evhttp clears a stream's callbacks when it is done with it.
 */
static int reap(struct listener *listener)
{
	int vacant = 0;

	for (int i = 0; i < MAX_CONNECTIONS; i++) {
		struct connection *connection = &listener->connections[i];
		bufferevent_event_cb on_event = NULL;

		if (connection->stream)
			bufferevent_getcb(connection->stream, NULL, NULL, &on_event, NULL);
		if (connection->stream && !on_event) {
			bufferevent_decref(connection->stream);
			*connection = (struct connection){ 0 };
		}
		vacant += !connection->stream;
	}
	return vacant;
}

static struct connection *connection_of(struct listener *listener, const struct bufferevent *stream)
{
	for (int i = 0; i < MAX_CONNECTIONS; i++)
		if (listener->connections[i].stream == stream)
			return &listener->connections[i];
	return NULL;
}

static struct bufferevent *admit(struct event_base *loop, void *ctx)
{
	struct bufferevent *stream = bufferevent_socket_new(loop, -1, 0);
	struct listener *listener = ctx;
	struct connection *place;

	if (reap(listener) <= 1)
		evconnlistener_disable(listener->socket);
	place = connection_of(listener, NULL);
	if (!stream || !place)
		return stream;
	bufferevent_incref(stream);
	bufferevent_setwatermark(stream, EV_READ, 0, 2 * (size_t)MAX_HEADER_BYTES);
	*place = (struct connection){ .stream = stream, .since_ns = now_ns() };
	return stream;
}

/* Idle clients cannot lock a scraper out: when all places are taken, theirs go to the queue. */
void listener__sweep(struct listener *listener)
{
	bool full = !reap(listener);

	for (int i = 0; i < MAX_CONNECTIONS; i++) {
		const struct connection *connection = &listener->connections[i];
		bool answering;

		if (!connection->stream || connection->held)
			continue;
		answering = bufferevent_get_enabled(connection->stream) & EV_WRITE;
		if (now_ns() - connection->since_ns > (!full	   ? CONNECTION_NS
						       : answering ? 8 * GRACE_NS
								   : GRACE_NS))
			shutdown(bufferevent_getfd(connection->stream), SHUT_RDWR);
	}
	if (!full)
		evconnlistener_enable(listener->socket);
}

static struct bufferevent *stream_of(struct evhttp_request *request)
{
	return evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
}

void listener__hold(struct listener *listener, struct evhttp_request *request, bool held)
{
	struct connection *connection = connection_of(listener, stream_of(request));

	if (held)
		bufferevent_disable(stream_of(request), EV_READ | EV_WRITE);
	if (connection) {
		connection->held = held;
		connection->since_ns = now_ns();
	}
}

bool listener__abandoned(struct evhttp_request *request)
{
	struct pollfd client = { .fd = bufferevent_getfd(stream_of(request)), .events = POLLRDHUP };

	return poll(&client, 1, 0) > 0;
}

/* Out of descriptors, it would spin. The next sweep tries again. */
static void pause_accepting(struct evconnlistener *socket, void *ctx)
{
	(void)ctx;
	evconnlistener_disable(socket);
}

static int bind_socket(struct listener *listener, struct event_base *loop,
		       const struct sockaddr_storage *address)
{
	struct sockaddr_storage bound = *address;
	socklen_t size = sizeof(bound);

	describe_address(listener->address, address);
	listener->socket = evconnlistener_new_bind(
		loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
		BACKLOG, (const struct sockaddr *)address, sizeof(*address));
	if (!listener->socket)
		return log_fail(-errno, "cannot listen on %s: %m; choose another with --listen",
				listener->address);
	if (!evhttp_bind_listener(listener->http, listener->socket)) {
		evconnlistener_free(listener->socket);
		return log_fail(-ENOMEM, "out of memory");
	}
	evconnlistener_set_error_cb(listener->socket, pause_accepting);
	getsockname(evconnlistener_get_fd(listener->socket), (struct sockaddr *)&bound, &size);
	describe_address(listener->address, &bound);
	return 0;
}

int listener__new(struct event_base *loop, const struct sockaddr_storage *address,
		  void (*handle)(struct evhttp_request *request, void *ctx), void *ctx,
		  struct listener **out)
{
	struct listener *listener = calloc(1, sizeof(*listener));
	int err;

	if (listener)
		listener->http = evhttp_new(loop);
	if (!listener || !listener->http) {
		free(listener);
		return log_fail(-ENOMEM, "out of memory");
	}
	evhttp_set_allowed_methods(listener->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(listener->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(listener->http, 0);
	evhttp_set_bevcb(listener->http, admit, listener);
	evhttp_set_gencb(listener->http, handle, ctx);
	err = bind_socket(listener, loop, address);
	if (err)
		listener__free(listener);
	else
		*out = listener;
	return err;
}

void listener__free(struct listener *listener)
{
	if (!listener)
		return;
	evhttp_free(listener->http);
	reap(listener);
	free(listener);
}

const char *listener__address(const struct listener *listener)
{
	return listener->address;
}
