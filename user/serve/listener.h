/* SPDX-License-Identifier: BSD-2-Clause */
/* An HTTP server whose clients can take only so many descriptors, bytes and seconds. */
#pragma once

#include <sys/socket.h>

#include "types.h"

#define DEFAULT_PORT 9753

struct listener;
struct event_base;
struct evhttp_request;

/* @text is ADDRESS:PORT, a port alone for loopback, or NULL for the default. */
int parse_listen_address(const char *text, struct sockaddr_storage *address);

int listener__new(struct event_base *loop, const struct sockaddr_storage *address,
		  void (*handle)(struct evhttp_request *request, void *ctx), void *ctx,
		  struct listener **listener);
void listener__free(struct listener *listener);

/* "127.0.0.1:9753", with the port that the kernel chose if it was 0. */
const char *listener__address(const struct listener *listener);

/* Keeps a request's connection open while its answer is not ready. */
void listener__hold(struct listener *listener, struct evhttp_request *request, bool held);
/* Whether the client of a held request has hung up. */
bool listener__abandoned(struct evhttp_request *request);

/* Call it several times a second: it ends connections that have had their time. */
void listener__sweep(struct listener *listener);
