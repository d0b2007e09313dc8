// SPDX-License-Identifier: BSD-2-Clause
/* Finds the object to watch, or waits for it at the births of a process. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "python/dict.h"
#include "python/frame.h"
#include "python/resolve.h"
#include "session/watch_internal.h"
#include "util/log.h"

#define ATTEMPTS 8
#define MOVED_ON (-EAGAIN)

int watch_target__probe(struct tracee *tracee, bool births)
{
	struct site *sites = calloc(tracee->sites->count, sizeof(*sites));
	struct link *link = NULL;
	size_t count = 0;
	int err;

	if (!sites)
		return log_fail(-ENOMEM, "out of memory");
	for (size_t i = 0; i < tracee->sites->count; i++) {
		sites[count] = tracee->sites->list[i];
		if (births && sites[count].meaning.kind == SITE_BIRTH)
			sites[count++].meaning.kind = SITE_AWAITED;
		else if (sites[count].meaning.kind == SITE_SHUTDOWN)
			count++;
	}
	err = tracer__attach(tracee->session->tracer, tracee->state, tracee->interpreter, sites,
			     count, &link);
	link__close(tracee->link);
	tracee->link = link;
	free(sites);
	return err == -ESRCH ? 0 : err;
}

static const char *last_part(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

/* `order` finds Order, but `Cell` must not find the built-in cell. */
static bool same_name(const char *wanted, const char *name)
{
	bool upper = false, lower = false;

	for (const char *letter = wanted; *letter; letter++) {
		upper |= isupper((unsigned char)*letter) != 0;
		lower |= islower((unsigned char)*letter) != 0;
	}
	return !(upper && lower ? strcmp : strcasecmp)(wanted, name);
}

/* A C type's name has its module in it; a class keeps that apart. People write either form. */
static bool is_wanted_type(struct reader *reader, const struct py_type *type, const char *wanted)
{
	u64 dict = reader__field(reader, type->address, reader->shapes.type_dict);
	char module[MAX_NAME] = "builtins", qualified[2 * MAX_NAME];

	if (last_part(wanted) == wanted || same_name(wanted, type->name))
		return same_name(last_part(wanted), last_part(type->name));
	if (type->heap)
		str__read(reader, dict__lookup(reader, dict, "__module__"), module, sizeof(module));
	snprintf(qualified, sizeof(qualified), "%s.%s", module, type->name);
	return same_name(wanted, qualified);
}

static bool still_held(const struct tracee *tracee, const struct event *birth)
{
	return __atomic_load_n(&tracee->state->awaited.held, __ATOMIC_ACQUIRE) == birth->time;
}

static int take_newborn(struct watching *watching, struct tracee *tracee, struct reader *reader,
			const struct event *birth)
{
	u64 type = reader__field(reader, birth->object, reader->layout.object_type);
	struct object object = { .address = birth->object, .type = reader__type(reader, type) };
	int err;

	if (!still_held(tracee, birth))
		return 0;
	if (!object.type || !is_wanted_type(reader, object.type, watching->config.type)) {
		tracee->state->awaited.rejected_type = type;
		return 0;
	}
	err = watching__arm(watching, tracee, &object, true);
	if (!err && still_held(tracee, birth))
		return watching__begin(watching, tracee, reader, &object, birth);
	watching__disarm(watching);
	return err;
}

static void keep_message(void *ctx, const char *message)
{
	struct watching *watching = ctx;

	snprintf(watching->absence, sizeof(watching->absence), "%s", message);
}

static int resolve_quietly(struct watching *watching, struct reader *reader, const char *operand,
			   struct object *object)
{
	int err;

	log_redirect(keep_message, watching);
	err = object__resolve(reader, operand, object);
	log_redirect(NULL, NULL);
	return err;
}

/* The process runs on meanwhile, so the operand must still lead there once the watchpoint is in. */
static int take_resolved(struct watching *watching, struct tracee *tracee, struct reader *reader,
			 const struct object *object)
{
	struct object again;
	int err;

	if (header__immortal(&reader->layout, &object->header))
		return watching__begin(watching, tracee, reader, object, NULL);
	err = watching__arm(watching, tracee, object, false);
	memory__forget(&reader->memory);
	if (!err && !resolve_quietly(watching, reader, watching->config.operand, &again) &&
	    again.address == object->address && again.type == object->type)
		err = watching__begin(watching, tracee, reader, &again, NULL);
	else if (!err)
		err = MOVED_ON;
	if (err == MOVED_ON)
		watching__disarm(watching);
	return err;
}

static int take_existing(struct watching *watching, struct tracee *tracee, struct reader *reader)
{
	const char *operand = watching->config.operand;
	struct object object;
	int err = MOVED_ON;

	for (int i = 0; i < ATTEMPTS && err == MOVED_ON; i++) {
		memory__forget(&reader->memory);
		err = object__resolve(reader, operand, &object)
			      ?: take_resolved(watching, tracee, reader, &object);
	}
	if (err == MOVED_ON)
		return log_fail(
			err,
			"%s is replaced faster than a watchpoint can be set; catch one at its birth with --type %s",
			operand, object.type->name);
	return err;
}

static void await_growth(struct awaited *awaited, int index, struct reader *reader, u64 dict)
{
	awaited->words[index] = dict ? dict + reader->shapes.dict_used : 0;
	awaited->values[index] = dict ? reader__word(reader, awaited->words[index]) : 0;
}

/* A launched program has yet to bind the name. That adds to sys.modules, then to the module. */
static int take_if_bound(struct watching *watching, struct tracee *tracee, struct reader *reader)
{
	const char *operand = watching->config.operand;
	u64 interpreter = runtime__interpreter(reader, 0);
	struct awaited *awaited = &tracee->state->awaited;
	char module[MAX_NAME];
	struct object object;
	int err;

	snprintf(module, sizeof(module), "%.*s", (int)strcspn(operand, ":") + 1, operand);
	await_growth(awaited, 0, reader,
		     interpreter ? interpreter__modules(reader, interpreter) : 0);
	if (resolve_quietly(watching, reader, module, &object))
		return 0;
	await_growth(awaited, 1, reader, object__attributes(reader, &object).dict);
	if (resolve_quietly(watching, reader, operand, &object))
		return 0;
	err = take_resolved(watching, tracee, reader, &object);
	return err == MOVED_ON ? 0 : err;
}

int watch_target__look(struct watching *watching, struct tracee *tracee, const struct event *held)
{
	struct awaited *awaited = &tracee->state->awaited;
	struct reader *reader;
	int err = 0;

	if (!watching->outcome.address && (held || watching->config.operand) &&
	    !reader__open(tracee->interpreter, &reader)) {
		err = watching->config.operand ? take_if_bound(watching, tracee, reader)
					       : take_newborn(watching, tracee, reader, held);
		reader__free(reader);
	}
	if (err || watching->outcome.address)
		awaited->what = AWAIT_NOTHING;
	else
		awaited->what = watching->config.operand ? AWAIT_NAME : AWAIT_TYPE;
	if (held && still_held(tracee, held))
		__atomic_store_n(&awaited->answered, true, __ATOMIC_RELEASE);
	return err;
}

int watch_target__start(struct watching *watching, struct tracee *tracee)
{
	const struct watch_config *config = &watching->config;
	struct awaited *awaited = &tracee->state->awaited;
	struct reader *reader;
	int err;

	if (watching->outcome.address)
		return 0;
	if (config->type || watching->session->config.launch.command) {
		awaited->what = config->type ? AWAIT_TYPE : AWAIT_NAME;
		awaited->name_hash = NAME_HASH_START;
		for (const char *letter = config->type ?: ""; *letter; letter++)
			awaited->name_hash = awaited_hash_step(awaited->name_hash, *letter);
		return watch_target__probe(tracee, !watching->resume_ns);
	}
	err = reader__open(tracee->interpreter, &reader);
	if (err)
		return log_fail(err, "cannot read process %d: %s", tracee->pid, strerror(-err));
	err = watch_target__probe(tracee, false) ?: take_existing(watching, tracee, reader);
	reader__free(reader);
	/* The session would take this one to mean that the process is not Python. */
	return err == -ENOENT ? -EINVAL : err;
}
