/* SPDX-License-Identifier: BSD-2-Clause */
#include "probe/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cookie.h"
#include "probe/pulse.h"
#include "probe/x86_trap.h"
#include "trace.skel.h"
#include "util/bpf_load.h"
#include "util/clock.h"
#include "util/log.h"

#define CAUGHT_UP (-EINPROGRESS)
#define HISTORY_BATCH 4096

struct tracer {
	struct trace_bpf *bpf;
	struct ring_buffer *ring;
	struct process_state *states;
	struct shared_state *shared;
	struct pulse *pulse;
	record_fn on_record;
	void *ctx;
	u64 drain_until;
	u64 trap_ns;
	u32 last_serial;
	u32 next_slot;
};

static int take_record(void *ctx, void *record, size_t size)
{
	struct tracer *tracer = ctx;
	const struct event *event = record;
	int err = tracer->on_record(tracer->ctx, record, size);

	if (err || event->kind == EVENT_CODE || event->kind == EVENT_TYPE)
		return err;
	if (event->clock % 1024 == 0)
		tracer__heartbeat(tracer);
	/* Left to itself, libbpf drains for as long as records keep coming. */
	return event->time > tracer->drain_until ? CAUGHT_UP : 0;
}

static void *map_array(const struct bpf_map *map)
{
	void *memory = mmap(NULL, (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map),
			    PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int connect_maps(struct tracer *tracer)
{
	struct stat namespace;

	tracer->states = map_array(tracer->bpf->maps.processes);
	tracer->shared = map_array(tracer->bpf->maps.shared);
	if (tracer->states && tracer->shared)
		tracer->ring = ring_buffer__new(bpf_map__fd(tracer->bpf->maps.ring), take_record,
						tracer, NULL);
	if (!tracer->ring || stat("/proc/self/ns/pid", &namespace))
		return log_fail(-errno, "cannot set up the BPF maps: %m");
	tracer->shared->pid_namespace_device = namespace.st_dev;
	tracer->shared->pid_namespace_inode = namespace.st_ino;
	tracer->pulse = pulse__new(&tracer->shared->heartbeat);
	return tracer->pulse ? 0 : log_fail(-errno, "cannot start a thread: %m");
}

int tracer__new(record_fn on_record, void *ctx, struct tracer **out)
{
	struct tracer *tracer = calloc(1, sizeof(*tracer));
	int err;

	bpf_load__begin();
	if (tracer)
		tracer->bpf = trace_bpf__open();
	if (!tracer || !tracer->bpf) {
		err = log_fail(-errno, "cannot open the BPF program: %m");
		goto fail;
	}
	tracer->on_record = on_record;
	tracer->ctx = ctx;
	link__prepare(tracer->bpf->progs.on_site);
	err = bpf_load__explain(trace_bpf__load(tracer->bpf)) ?: connect_maps(tracer) ?:
	      measure_trap(tracer->bpf->progs.on_site, &tracer->trap_ns);
	if (err)
		goto fail;
	*out = tracer;
	return 0;
fail:
	tracer__free(tracer);
	return err;
}

void tracer__free(struct tracer *tracer)
{
	if (!tracer)
		return;
	pulse__free(tracer->pulse);
	ring_buffer__free(tracer->ring);
	if (tracer->states)
		munmap(tracer->states, MAX_PROCESSES * sizeof(*tracer->states));
	if (tracer->shared)
		munmap(tracer->shared, sizeof(*tracer->shared));
	trace_bpf__destroy(tracer->bpf);
	free(tracer);
}

struct process_state *tracer__add_process(struct tracer *tracer)
{
	/* Slots go round, so that a link which is still closing finds its own slot unused. */
	for (int tries = 0; tries < MAX_PROCESSES; tries++) {
		struct process_state *state = &tracer->states[tracer->next_slot++ % MAX_PROCESSES];

		if (state->serial)
			continue;
		memset(state, 0, sizeof(*state));
		state->serial = ++tracer->last_serial;
		return state;
	}
	return NULL;
}

/* Empties a map that is keyed by address of one process's entries. */
static void forget_process(const struct bpf_map *from, u32 serial)
{
	struct address_key *keys = calloc(HISTORY_BATCH, sizeof(*keys));
	void *values = calloc(HISTORY_BATCH, bpf_map__value_size(from));
	int map = bpf_map__fd(from), end = !keys || !values;

	for (u32 bucket = 0; !end;) {
		u32 count = HISTORY_BATCH, ours = 0;

		end = bpf_map_lookup_batch(map, &bucket, &bucket, keys, values, &count, NULL);
		for (u32 i = 0; i < count; i++)
			if (keys[i].process == serial)
				keys[ours++] = keys[i];
		bpf_map_delete_batch(map, keys, &ours, NULL);
	}
	free(keys);
	free(values);
}

void tracer__remove_process(struct tracer *tracer, struct process_state *state, bool make_room)
{
	state->active = false;
	state->released = true;
	if (make_room && state->has_ids)
		forget_process(tracer->bpf->maps.id_histories, state->serial);
	if (make_room && state->collector.has_suspects)
		forget_process(tracer->bpf->maps.suspects, state->serial);
	state->serial = 0;
}

u32 tracer__slot(const struct tracer *tracer, const struct process_state *state)
{
	return state - tracer->states;
}

static bool pack_cookie(const struct site_meaning *meaning, u32 slot, u64 *bits)
{
	union cookie cookie = {
		.kind = meaning->kind,
		.slot = slot,
		.first_form = meaning->first.form,
		.first_reg = meaning->first.reg,
		.first_offset = meaning->first.offset,
		.second_form = meaning->second.form,
		.second_reg = meaning->second.reg,
		.second_offset = meaning->second.offset,
	};

	*bits = cookie.bits;
	return cookie.first_offset == meaning->first.offset &&
	       cookie.second_offset == meaning->second.offset;
}

/* The kernel accepts probes that it never plants, as in a file that overlayfs has copied up. */
static int check_planted(const struct interpreter *interpreter, const struct site *sites,
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		u8 byte;

		if (process__read(interpreter->process, interpreter->bias + sites[i].address, &byte,
				  1))
			return -ESRCH;
		if (byte != BREAKPOINT)
			return log_fail(
				-ENOTSUP,
				"the kernel took the probes but did not put them into process %d; its Python file was probably changed under it, so restart the process",
				process__pid(interpreter->process));
	}
	return 0;
}

int tracer__attach(struct tracer *tracer, const struct process_state *state,
		   const struct interpreter *interpreter, const struct site *sites, size_t count,
		   struct link **link)
{
	u64 *offsets = calloc(2 * count + 1, sizeof(*offsets)), *cookies = offsets + count;
	int err = 0;

	*link = NULL;
	if (!offsets)
		return log_fail(-ENOMEM, "out of memory");
	for (size_t i = 0; i < count && !err; i++) {
		s64 offset = binary__file_offset(interpreter->binary, sites[i].address);

		offsets[i] = offset;
		if (offset < 0 ||
		    !pack_cookie(&sites[i].meaning, tracer__slot(tracer, state), &cookies[i]))
			err = log_fail(-ENOTSUP, "cannot probe the site at %#llx of CPython %s",
				       sites[i].address, interpreter->version);
	}
	if (!err)
		err = link__attach(tracer->bpf->progs.on_site, process__pid(interpreter->process),
				   binary__fd(interpreter->binary), offsets, cookies, count, link)
			      ?: check_planted(interpreter, sites, count);
	if (err) {
		link__close(*link);
		*link = NULL;
	}
	free(offsets);
	return err;
}

int tracer__fd(const struct tracer *tracer)
{
	return bpf_map__fd(tracer->bpf->maps.ring);
}

int tracer__drain(struct tracer *tracer)
{
	int err;

	tracer__heartbeat(tracer);
	tracer->drain_until = now_ns();
	err = ring_buffer__consume(tracer->ring);
	return err >= 0 || err == CAUGHT_UP ? 0 : err;
}

void tracer__heartbeat(struct tracer *tracer)
{
	__atomic_add_fetch(&tracer->shared->heartbeat, 1, __ATOMIC_RELAXED);
}

void tracer__set_busy(struct tracer *tracer, bool busy)
{
	pulse__set(tracer->pulse, busy);
}

void tracer__mark_app_code(struct tracer *tracer, u32 code)
{
	tracer->shared->app_code[code % APP_CODE_SLOTS] = code;
}

u64 tracer__trap_ns(const struct tracer *tracer)
{
	return tracer->trap_ns;
}

int tracer__map_fd(const struct tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->bpf->obj, name);
}

int tracer__share_maps(const struct tracer *tracer, struct bpf_object *other)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, other) {
		int fd = tracer__map_fd(tracer, bpf_map__name(map));
		int err = fd < 0 || bpf_map__is_internal(map) ? 0 : bpf_map__reuse_fd(map, fd);

		if (err)
			return err;
	}
	return 0;
}
