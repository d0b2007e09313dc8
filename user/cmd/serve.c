// SPDX-License-Identifier: BSD-2-Clause
/* The session's thread finds and traces processes. The relay's keeps the totals and answers. */
#include <errno.h>

#include "cmd/run.h"
#include "serve/endpoints.h"
#include "serve/listener.h"
#include "serve/scout.h"
#include "session/loop.h"
#include "session/relay.h"
#include "target/process.h"

#define LOOK_SECONDS 1

struct serve {
	const struct options *options;
	struct selector selector;
	struct session *session;
	struct scout scout;
	struct loop_source *sources;
	struct relay *relay;
	struct endpoints *endpoints;
	bool announced;
	u64 refused; /* shared by both threads */
};

static void on_process(void *ctx, pid_t pid, int err)
{
	struct serve *serve = ctx;

	scout__note(&serve->scout, pid, err);
}

static int on_interval(void *ctx, const struct profile *interval)
{
	struct profile labelled = *interval;
	const struct process_info *process;
	struct serve *serve = ctx;
	int err = 0;

	labelled.processes = TABLE_OF(struct process_info, pid);
	table__for_each(&interval->processes, process) {
		struct process_info *copy = table__get(&labelled.processes, &process->pid);

		if (!copy) {
			err = log_fail(-ENOMEM, "out of memory");
			break;
		}
		*copy = *process;
		scout__label(&serve->scout, copy);
	}
	__atomic_store_n(&serve->refused, serve->scout.refused, __ATOMIC_RELAXED);
	err = err ?: relay__send(serve->relay, session__catalog(serve->session), &labelled);
	table__clear(&labelled.processes);
	return err;
}

static int publish(void *ctx, const struct catalog *catalog, const struct profile *interval)
{
	struct serve *serve = ctx;

	(void)catalog;
	return endpoints__add(serve->endpoints, interval,
			      __atomic_load_n(&serve->refused, __ATOMIC_RELAXED));
}

static void look(void *ctx)
{
	struct serve *serve = ctx;

	scout__look(&serve->scout);
}

/* The first sign that the session is up. One pid that it refuses does not end it. */
static int on_idle(void *ctx)
{
	struct serve *serve = ctx;

	if (serve->announced)
		return 0;
	serve->announced = true;
	for (int i = 0; i < serve->options->pid_count; i++)
		session__attach(serve->session, serve->options->pids[i]);
	look(serve);
	if (!serve->scout.known.count)
		log_note("no Python process is selected yet; waiting for one");
	log_note("serving http://%s/metrics", endpoints__address(serve->endpoints));
	return 0;
}

static int check_pids(const struct options *options)
{
	for (int i = 0; i < options->pid_count; i++) {
		struct process *process;
		int err = process__open(options->pids[i], &process);

		if (err)
			return err;
		process__close(process);
	}
	return 0;
}

static int run(struct serve *serve, const struct sockaddr_storage *address)
{
	struct session_config config = run_config(serve->options, MODE_SAMPLED);
	struct session_hooks hooks = {
		.ctx = serve, .interval = on_interval, .idle = on_idle, .process = on_process
	};
	int err;

	config.stay = config.no_total = config.whole_stacks = true;
	config.pid_count = 0;
	err = check_pids(serve->options) ?: session__new(&config, &hooks, &serve->session) ?:
	      relay__new(publish, serve, &serve->relay);
	if (err)
		return err;
	scout__init(&serve->scout, serve->session, &serve->selector);
	err = endpoints__new(relay__loop(serve->relay), relay__catalog(serve->relay), address,
			     config.mode, &serve->endpoints) ?:
	      loop__every(session__loop(serve->session), &serve->sources, LOOK_SECONDS, look, serve) ?:
	      relay__start(serve->relay) ?: session__run(serve->session);
	return relay__finish(serve->relay) ?: err;
}

int cmd_serve(const struct options *options)
{
	struct serve serve = { .options = options };
	struct sockaddr_storage address;
	int status = STATUS_USAGE;

	if (!parse_listen_address(options->listen, &address) &&
	    !selector__init(&serve.selector, options->all, options->matches.items,
			    options->matches.count, options->cgroups.items, options->cgroups.count))
		status = run(&serve, &address) ? STATUS_FAILED : STATUS_OK;
	endpoints__free(serve.endpoints);
	relay__free(serve.relay);
	loop__free(NULL, serve.sources);
	scout__clear(&serve.scout);
	session__free(serve.session);
	selector__clear(&serve.selector);
	return status;
}
