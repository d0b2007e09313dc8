// SPDX-License-Identifier: BSD-2-Clause
#include "session/relay.h"

#include <errno.h>
#include <event2/buffer.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "session/loop.h"
#include "util/background.h"
#include "util/log.h"

enum entry_kind {
	ENTRY_NAME,
	ENTRY_FRAME,
	ENTRY_STACK,
	ENTRY_KINDS,
};

/* Something that the sender's catalog has gained. */
struct entry {
	enum entry_kind kind;
	u32 id;
	union {
		char *name;
		struct frame frame;
		struct stack stack;
	};
};

struct parcel {
	struct evbuffer *entries; /* of struct entry */
	struct profile interval;
	bool filled;
	bool last;
};

struct relay {
	relay_hook *hook;
	void *ctx;
	struct catalog *catalog;
	struct event_base *loop;
	struct loop_source *sources;
	int bell;
	pthread_t thread;
	bool started;
	u32 sent[ENTRY_KINDS];

	pthread_mutex_t lock;
	struct parcel waiting;
	int err;
};

static u32 add_entry(struct catalog *catalog, const struct entry *entry)
{
	if (entry->kind == ENTRY_NAME)
		return catalog__add_name(catalog, entry->name);
	if (entry->kind == ENTRY_FRAME)
		return catalog__add_frame(catalog, &entry->frame);
	return catalog__add_stack(catalog, entry->stack.caller, entry->stack.frame);
}

/* Empties @entries, into the catalog unless there has been an error. */
static int unpack(struct relay *relay, struct evbuffer *entries, int err)
{
	struct entry entry;

	while (evbuffer_remove(entries, &entry, sizeof(entry)) > 0) {
		if (!err && add_entry(relay->catalog, &entry) != entry.id)
			err = log_fail(-ENOMEM, "out of memory");
		if (entry.kind == ENTRY_NAME)
			free(entry.name);
	}
	return err;
}

static void receive(void *ctx)
{
	struct evbuffer *entries = evbuffer_new();
	struct relay *relay = ctx;
	struct parcel parcel;
	eventfd_t rings;
	int err;

	if (!entries)
		return;
	eventfd_read(relay->bell, &rings);
	pthread_mutex_lock(&relay->lock);
	parcel = relay->waiting;
	relay->waiting = (struct parcel){ .entries = entries };
	profile__init(&relay->waiting.interval, parcel.interval.mode);
	err = relay->err;
	pthread_mutex_unlock(&relay->lock);

	err = unpack(relay, parcel.entries, err);
	if (!err && parcel.filled)
		err = relay->hook(relay->ctx, relay->catalog, &parcel.interval);
	evbuffer_free(parcel.entries);
	profile__clear(&parcel.interval);

	pthread_mutex_lock(&relay->lock);
	relay->err = relay->err ?: err;
	pthread_mutex_unlock(&relay->lock);
	if (parcel.last)
		loop__break(relay->loop);
}

int relay__new(relay_hook *hook, void *ctx, struct relay **out)
{
	struct relay *relay = malloc(sizeof(*relay));

	if (!relay)
		return log_fail(-ENOMEM, "out of memory");
	*relay = (struct relay){
		.hook = hook,
		.ctx = ctx,
		.catalog = catalog__new(),
		.loop = loop__new(),
		.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.waiting.entries = evbuffer_new(),
	};
	profile__init(&relay->waiting.interval, MODE_EXACT);
	if (!relay->catalog || !relay->waiting.entries || !relay->loop || relay->bell < 0 ||
	    loop__on_readable(relay->loop, &relay->sources, relay->bell, receive, relay)) {
		relay__free(relay);
		return log_fail(-ENOMEM, "out of memory or file descriptors");
	}
	*out = relay;
	return 0;
}

void relay__free(struct relay *relay)
{
	if (!relay)
		return;
	relay__finish(relay);
	if (relay->waiting.entries) {
		unpack(relay, relay->waiting.entries, -ECANCELED);
		evbuffer_free(relay->waiting.entries);
	}
	profile__clear(&relay->waiting.interval);
	loop__free(relay->loop, relay->sources);
	if (relay->bell >= 0)
		close(relay->bell);
	catalog__free(relay->catalog);
	free(relay);
}

struct event_base *relay__loop(struct relay *relay)
{
	return relay->loop;
}

struct catalog *relay__catalog(struct relay *relay)
{
	return relay->catalog;
}

static void *run(void *loop)
{
	loop__run(loop);
	return NULL;
}

int relay__start(struct relay *relay)
{
	/* With signals blocked, SIGPIPE and SIGXFSZ become plain errors. */
	int err = start_thread(&relay->thread, run, relay->loop);

	relay->started = !err;
	return err ? log_fail(err, "cannot start a thread: %s", strerror(-err)) : 0;
}

static int pack_entry(struct relay *relay, const struct catalog *catalog, enum entry_kind kind)
{
	struct entry entry = { .kind = kind, .id = relay->sent[kind]++ };

	if (kind == ENTRY_FRAME)
		entry.frame = catalog__frame(catalog, entry.id);
	else if (kind == ENTRY_STACK)
		entry.stack = catalog__stack(catalog, entry.id);
	else if (!(entry.name = strdup(catalog__name(catalog, entry.id))))
		return -ENOMEM;
	if (!evbuffer_add(relay->waiting.entries, &entry, sizeof(entry)))
		return 0;
	if (kind == ENTRY_NAME)
		free(entry.name);
	return -ENOMEM;
}

static int pack(struct relay *relay, const struct catalog *catalog, const struct profile *interval)
{
	const u32 counts[ENTRY_KINDS] = { catalog__name_count(catalog),
					  catalog__frame_count(catalog),
					  catalog__stack_count(catalog) };

	for (int kind = 0; kind < ENTRY_KINDS; kind++)
		while (relay->sent[kind] < counts[kind])
			if (pack_entry(relay, catalog, kind))
				return -ENOMEM;
	relay->waiting.filled = true;
	relay->waiting.interval.mode = interval->mode;
	return profile__add(&relay->waiting.interval, interval);
}

int relay__send(struct relay *relay, const struct catalog *catalog, const struct profile *interval)
{
	int err;

	pthread_mutex_lock(&relay->lock);
	if (!relay->err && pack(relay, catalog, interval))
		relay->err = log_fail(-ENOMEM, "out of memory");
	err = relay->err;
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->bell, 1);
	return err;
}

int relay__finish(struct relay *relay)
{
	if (!relay->started)
		return relay->err;
	pthread_mutex_lock(&relay->lock);
	relay->waiting.last = true;
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->bell, 1);
	pthread_join(relay->thread, NULL);
	relay->started = false;
	return relay->err;
}
