/* SPDX-License-Identifier: BSD-2-Clause */
/* The loaded BPF program, its maps and its ring. One tracer serves every traced process. */
#pragma once

#include "probe/link.h"
#include "python/interpreter.h"
#include "sites/sites.h"
#include "state.h"

struct tracer;
struct bpf_object;

/* Takes any record of event.h. An error ends the drain, which returns it. */
typedef int (*record_fn)(void *ctx, const void *record, size_t size);

int tracer__new(record_fn on_record, void *ctx, struct tracer **tracer);
void tracer__free(struct tracer *tracer);

/* A fresh, inactive state with a serial number of its own; NULL if there are too many. */
struct process_state *tracer__add_process(struct tracer *tracer);
/* Taking its entries out of the maps is slow, and needless if the tracer is about to go. */
void tracer__remove_process(struct tracer *tracer, struct process_state *state, bool make_room);
u32 tracer__slot(const struct tracer *tracer, const struct process_state *state);

/* Probes @sites in the interpreter's process, and checks that the probes are in its memory. */
int tracer__attach(struct tracer *tracer, const struct process_state *state,
		   const struct interpreter *interpreter, const struct site *sites, size_t count,
		   struct link **link);

/* Readable when the ring wants draining before the next regular drain. */
int tracer__fd(const struct tracer *tracer);

/* Hands over every record that was sent before the call. */
int tracer__drain(struct tracer *tracer);

/* Tells threads that wait for us in a probe that we are still at work. Safe from any thread. */
void tracer__heartbeat(struct tracer *tracer);
/* The same for as long as we are in calls that are slow, such as those that attach probes. */
void tracer__set_busy(struct tracer *tracer, bool busy);

/* Lets stack walks end at this code object. */
void tracer__mark_app_code(struct tracer *tracer, u32 code);

/* What a probe costs the target before our program runs, measured on ourselves. */
u64 tracer__trap_ns(const struct tracer *tracer);

int tracer__map_fd(const struct tracer *tracer, const char *name);

/* Makes another BPF object, not yet loaded, use our maps of the same names. */
int tracer__share_maps(const struct tracer *tracer, struct bpf_object *other);
