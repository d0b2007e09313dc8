// SPDX-License-Identifier: BSD-2-Clause
#include "gate/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "gate/bootstrap.h"
#include "gate/imports.h"
#include "gate/preload.h"
#include "gate/setup.h"
#include "gate/x86_trampoline.h"
#include "util/log.h"

#define PAGE_BYTES 4096
#define CHUNK_BYTES (16 * PAGE_BYTES)
#define LAUNCH_TURNS 100000000 /* a few seconds */
#define IDLE_TURNS 4000000
#define STATE_FIELD(gate, field) ((gate)->base + GATE_STATE + offsetof(struct gate_state, field))

struct letter {
	u64 address;
	u64 text;
};

struct gate {
	struct patcher patcher;
	struct bootstrap bootstrap;
	struct process *process;
	int lock;
	u64 runtime;
	u64 base; /* 0 until the pages are there */
	bool running;
	bool awaited;
	bool late;
	struct gate_config config;
	struct gate_setup setup;
	struct table letters; /* of struct letter, not yet sent */
	u64 mail_sent;
	u64 unthreaded_births;
};

/* The lock ends with us, however we end, and costs the target nothing. */
static int lock_process(pid_t pid)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -ESRCH;
	if (!flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	close(fd);
	return -EBUSY;
}

/* Finds the pages, and what the last gate in them was told. */
static int find_pages(struct gate *gate)
{
	gate->base = bootstrap__base(&gate->bootstrap);
	if (!gate->base)
		return 0;
	return process__read(gate->process, STATE_FIELD(gate, setup), &gate->setup,
			     sizeof(gate->setup));
}

int gate__open(struct interpreter *interpreter, const struct gate_plan *plan, struct gate **out)
{
	struct gate *gate = calloc(1, sizeof(*gate));
	int err;

	if (!gate)
		return -ENOMEM;
	gate->patcher = (struct patcher){ .interpreter = interpreter, .plan = plan };
	gate->process = interpreter->process;
	gate->runtime = interpreter__symbol(interpreter, "_PyRuntime");
	gate->letters = TABLE_OF(struct letter, address);
	gate->lock = lock_process(process__pid(gate->process));
	err = gate->lock < 0 ? gate->lock : bootstrap__open(&gate->bootstrap, &gate->patcher);
	err = err ?: find_pages(gate);
	if (err)
		gate__close(gate);
	else
		*out = gate;
	return err;
}

void gate__close(struct gate *gate)
{
	if (!gate)
		return;
	if (gate->lock >= 0)
		close(gate->lock);
	table__clear(&gate->letters);
	free(gate);
}

static int set_mode(struct gate *gate, u32 mode)
{
	return process__write(gate->process, STATE_FIELD(gate, mode), &mode, sizeof(mode));
}

/* Writes only to pages that need it, so that the rest go on taking no memory. */
static int wipe(struct gate *gate, u64 offset, u64 end)
{
	static const u8 zeros[PAGE_BYTES];
	u8 chunk[CHUNK_BYTES];
	int err = 0;

	for (; !err && offset < end; offset += sizeof(chunk)) {
		err = process__read(gate->process, gate->base + offset, chunk, sizeof(chunk));
		for (size_t page = 0; !err && page < sizeof(chunk); page += PAGE_BYTES)
			if (memcmp(chunk + page, zeros, PAGE_BYTES) != 0)
				err = process__write(gate->process, gate->base + offset + page,
						     zeros, PAGE_BYTES);
	}
	return err;
}

static int forget_last_session(struct gate *gate)
{
	u64 slots = (gate->setup.set_mask & ((1U << GATE_SET_BITS) - 1)) + 1 + GATE_SET_WINDOW;
	u64 lanes = gate->setup.threaded ? GATE_LANE_COUNT : 1;

	if (!gate->setup.filter)
		return 0;
	return set_mode(gate, GATE_OFF)
		       ?: wipe(gate, GATE_FILTER, GATE_SET + slots * sizeof(u64))
				  ?: wipe(gate, GATE_LANES,
					  GATE_LANES + lanes * sizeof(struct gate_lane));
}

/* Code that is already there is the same, byte for byte, so threads may be running it. */
static int write_code(struct gate *gate)
{
	const struct gate_plan *plan = gate->patcher.plan;
	u8 *trampolines = calloc(1, TRAMPOLINE_BYTES);
	size_t size;
	int err;

	if (!trampolines)
		return -ENOMEM;
	size = write_trampolines(plan, gate->patcher.interpreter->bias, gate->base,
				 slow_path_entry(gate->base), trampolines);
	err = process__write(gate->process, gate->base + GATE_TRAMPOLINES, trampolines, size);
	free(trampolines);
	err = err
		      ?: process__write(gate->process, gate->base + GATE_CODE, gate_code,
					gate_code_size());
	return err
		       ?: patcher__fill_mirror(&gate->patcher, gate->base,
					       birth_entry(plan, gate->base));
}

static int write_state(struct gate *gate)
{
	struct gate_state state = { .setup = gate->setup, .pace = gate->config.pace };

	if (getrandom(&state.seed, sizeof(state.seed), 0) < 0)
		return -errno;
	/* No code era of a leftover gate may come again. */
	state.counters.code_deaths = state.seed >> 32;
	return process__write(gate->process, gate->base + GATE_STATE, &state,
			      offsetof(struct gate_state, mailbox));
}

static int take_hooks_out(struct gate *gate, u32 hooks)
{
	int err = 0;

	for (int i = 0; !err && i < HOOK_COUNT; i++)
		if (hooks & 1U << i)
			err = gate_hook__set(&gate->setup.hooks[i], gate->process, false);
	return err;
}

/* If it is not, the interpreter is just starting, and the gate puts that hook in later. */
static bool hash_heir_is_ready(const struct gate *gate)
{
	u32 flags = 0;

	if (gate->setup.hash_heir_flags)
		process__read(gate->process, gate->setup.hash_heir_flags, &flags, sizeof(flags));
	return flags & TYPE_READY;
}

/*
 * The gate puts the allocator hooks in itself at its next visit, because only it can do so
 * atomically. id() may come before any birth, and no other tool wants its slot.
 */
static int switch_on(struct gate *gate)
{
	const u64 visit_now[2] = { 0 };
	int err = take_hooks_out(gate, ~gate->setup.steady_hooks);

	err = err ?: set_mode(gate, gate->config.mode);
	err = err
		      ?: process__write(gate->process, gate->base + GATE_LANES, visit_now,
					sizeof(visit_now));
	if (!err && hash_heir_is_ready(gate))
		err = gate_hook__set(&gate->setup.hooks[HOOK_HASH], gate->process, true);
	return err ?: gate_hook__set(&gate->setup.hooks[HOOK_ID], gate->process, true);
}

static int set_imports(struct gate *gate)
{
	const struct interpreter *interpreter = gate->patcher.interpreter;

	if (gate->config.mode != GATE_SAMPLING)
		return imports__restore(interpreter, &gate->setup);
	return imports__redirect(interpreter, &gate->setup, !gate->config.held);
}

static int install(struct gate *gate)
{
	int err = forget_last_session(gate);

	err = err
		      ?: gate_setup__fill(&gate->setup, gate->patcher.interpreter,
					  gate->patcher.plan, &gate->config, gate->base);
	err = err ?: write_code(gate);
	err = err ?: write_state(gate);
	if (!err)
		err = preload_watched_set(gate->process, gate->base, &gate->setup,
					  gate->config.watches, gate->config.watch_count);
	err = err ?: patcher__connect(&gate->patcher, gate->base);
	err = err ?: switch_on(gate);
	err = err ?: set_imports(gate);
	gate->late = gate->awaited && !bootstrap__holds(&gate->bootstrap);
	err = err ?: bootstrap__release(&gate->bootstrap);
	gate->running = !err;
	return err;
}

static int explain(const struct gate *gate, int err)
{
	if (err == -EFAULT || err == -EACCES)
		return log_fail(
			err,
			"cannot sample process %d: the kernel does not let us write to its code (see proc_mem.force_override)" EXACT_HINT,
			process__pid(gate->process));
	return err;
}

int gate__start(struct gate *gate, const struct gate_config *config)
{
	pid_t pid = process__pid(gate->process);
	struct patch_survey survey;
	int err = patcher__survey(&gate->patcher, gate->base, &survey);

	if (err)
		return err;
	if (survey.breakpoints)
		return log_fail(
			-EBUSY,
			"cannot sample process %d: a debugger or another tracer has breakpoints where it makes objects; stop that first",
			pid);
	if (gate->patcher.plan->branches.count > MAX_TRAMPOLINES)
		return log_fail(
			-ENOTSUP,
			"cannot sample process %d: it makes objects in over %d places" EXACT_HINT,
			pid, MAX_TRAMPOLINES);
	gate->config = *config;
	gate->patcher.deaths = config->deaths;
	if (gate->base)
		return explain(gate, install(gate));
	gate->awaited = config->held;
	err = survey.changed ? patcher__restore(&gate->patcher) : 0;
	return explain(gate,
		       err ?: bootstrap__arm(&gate->bootstrap, config->held ? LAUNCH_TURNS : 0));
}

int gate__poll(struct gate *gate)
{
	int mapped;

	if (gate->running)
		return 1;
	mapped = bootstrap__poll(&gate->bootstrap);
	if (mapped <= 0)
		return mapped;
	return explain(gate, find_pages(gate) ?: install(gate)) ?: 1;
}

int gate__await_birth(struct gate *gate)
{
	int err = bootstrap__hold(&gate->bootstrap, IDLE_TURNS);

	/* A birth that has just come was in time to do without. */
	gate->awaited = !err && bootstrap__holds(&gate->bootstrap) && gate->bootstrap.cell.armed;
	return err;
}

int gate__ignore_deaths(struct gate *gate)
{
	if (!gate->patcher.deaths)
		return 0;
	gate->patcher.deaths = false;
	return patcher__connect(&gate->patcher, gate->base);
}

bool gate__came_late(const struct gate *gate)
{
	return gate->late;
}

int gate__remove(struct gate *gate)
{
	int err = gate->base ? set_mode(gate, GATE_OFF) : 0;

	gate->running = false;
	err = err ?: patcher__restore(&gate->patcher);
	err = err ?: take_hooks_out(gate, ~0U);
	err = err ?: imports__restore(gate->patcher.interpreter, &gate->setup);
	return err ?: bootstrap__release(&gate->bootstrap);
}

int gate__remains(struct gate *gate)
{
	struct patch_survey survey;
	int err = patcher__survey(&gate->patcher, gate->base, &survey);

	if (err)
		return err;
	if (survey.changed || bootstrap__in_slot(&gate->bootstrap) ||
	    imports__redirected(gate->patcher.interpreter, &gate->setup))
		return REMAINS_ACTIVE;
	for (int i = 0; i < HOOK_COUNT; i++)
		if (gate_hook__is_in(&gate->setup.hooks[i], gate->process))
			return REMAINS_ACTIVE;
	return gate->base ? REMAINS_INERT : REMAINS_NONE;
}

static int count_births(struct gate *gate, u64 *births)
{
	u32 count = gate->setup.threaded ? GATE_LANE_COUNT : 1;
	u64 addresses[GATE_LANE_COUNT];
	struct {
		s64 countdown;
		u64 due;
	} heads[GATE_LANE_COUNT];
	int err;

	for (u32 i = 0; i < count; i++)
		addresses[i] = gate->base + GATE_LANES + i * sizeof(struct gate_lane);
	err = process__gather(gate->process, addresses, count, sizeof(*heads), heads);
	*births = gate->unthreaded_births;
	for (u32 i = gate->setup.threaded; !err && i < count; i++) {
		u64 clock = heads[i].due - heads[i].countdown;

		*births += clock - (clock >> GATE_LANE_CLOCK_SHIFT) * GATE_LANE_CLOCK_STEP;
	}
	return err;
}

int gate__read(struct gate *gate, struct gate_reading *reading)
{
	struct gate_state state;
	int err = process__read(gate->process, STATE_FIELD(gate, pace),
				(u8 *)&state + offsetof(struct gate_state, pace),
				offsetof(struct gate_state, mailbox) -
					offsetof(struct gate_state, pace));

	if (err)
		return err;
	reading->pace = state.pace;
	reading->counters = state.counters;
	return count_births(gate, &reading->births);
}

/* From 3.12 another interpreter may have a GIL of its own. */
static bool has_subinterpreters(const struct gate *gate)
{
	const struct interpreter *interpreter = gate->patcher.interpreter;
	const struct py_shapes *shapes = &interpreter->shapes;
	u64 newest, next;

	return interpreter->layout.minor >= 12 &&
	       !process__read(gate->process, gate->runtime + shapes->runtime_interpreters, &newest,
			      sizeof(newest)) &&
	       !process__read(gate->process, newest + shapes->interpreter_next, &next,
			      sizeof(next)) &&
	       next;
}

int gate__notice_parallelism(struct gate *gate)
{
	struct gate_setup *setup = &gate->setup;
	const s64 run_out = -1;
	int err;

	if (setup->threaded || !has_subinterpreters(gate))
		return 0;
	err = count_births(gate, &gate->unthreaded_births);
	setup->steady_hooks |= setup->window_hooks;
	setup->window_hooks = 0;
	setup->threaded = true;
	err = err ?: process__write(gate->process, STATE_FIELD(gate, setup), setup, sizeof(*setup));
	return err
		       ?: process__write(gate->process, gate->base + GATE_LANES + LANE_COUNTDOWN,
					 &run_out, sizeof(run_out));
}

int gate__set_pace(struct gate *gate, const struct gate_pace *pace)
{
	return process__write(gate->process, STATE_FIELD(gate, pace), pace, sizeof(*pace));
}

bool gate__mend(struct gate *gate)
{
	struct patch_survey survey;

	/* A process that cannot be read has ended, and misses nothing. */
	if (patcher__survey(&gate->patcher, gate->base, &survey) || !survey.unconnected)
		return true;
	if (!survey.breakpoints)
		patcher__connect(&gate->patcher, gate->base);
	return false;
}

bool gate__is_lean(const struct gate *gate)
{
	return !gate->setup.threaded && (gate->setup.nested || !gate__sees_allocators(gate));
}

bool gate__sees_allocators(const struct gate *gate)
{
	return gate->setup.hooks[0].slot;
}

u32 gate__capacity(const struct gate *gate)
{
	return (gate->setup.set_mask + 1) / 4;
}

/* Without memory for the letter, the watch ends at the address's next birth instead. */
void gate__forget(struct gate *gate, u64 address, bool buffer, u64 birth_clock)
{
	struct letter *letter = table__get(&gate->letters, &address);

	if (letter)
		letter->text = gate_letter(address | (buffer ? WATCH_BUFFER : 0), birth_clock);
}

int gate__send_mail(struct gate *gate, const struct gate_reading *reading)
{
	u64 unread = gate->mail_sent - reading->counters.mail_taken;
	u64 letters[GATE_MAILBOX];
	u32 first = gate->mail_sent % GATE_MAILBOX, count = 0;

	while (gate->letters.count && unread + count < GATE_MAILBOX &&
	       first + count < GATE_MAILBOX) {
		struct letter *letter = table__at(&gate->letters, gate->letters.count - 1);

		letters[count++] = letter->text;
		table__remove(&gate->letters, letter);
	}
	if (!count)
		return 0;
	gate->mail_sent += count;
	return process__write(gate->process, STATE_FIELD(gate, mailbox) + first * sizeof(u64),
			      letters, count * sizeof(u64))
		       ?: process__write(gate->process, STATE_FIELD(gate, mail_sent),
					 &gate->mail_sent, sizeof(gate->mail_sent));
}
