/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers /metrics and /debug/pprof. All of it runs on the thread of the loop that it is given. */
#pragma once

#include <sys/socket.h>

#include "model/catalog.h"
#include "model/profile.h"

struct endpoints;
struct event_base;

int endpoints__new(struct event_base *loop, const struct catalog *catalog,
		   const struct sockaddr_storage *address, enum mode mode,
		   struct endpoints **endpoints);
void endpoints__free(struct endpoints *endpoints);

const char *endpoints__address(const struct endpoints *endpoints);

/* @refused is how many processes could not be traced so far. */
int endpoints__add(struct endpoints *endpoints, const struct profile *interval, u64 refused);
