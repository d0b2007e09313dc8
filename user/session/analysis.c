// SPDX-License-Identifier: BSD-2-Clause
#include "session/analysis.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "python/interpreter.h"
#include "session/session.h"
#include "sites/gate_plan.h"
#include "util/background.h"
#include "util/log.h"

struct analysis {
	struct file_identity {
		u64 device;
		u64 inode;
	} file;
	int fd;
	struct sites *sites;
	struct gate_plan *plan;
};

void analyses__init(struct analyses *analyses, const struct session_config *config)
{
	*analyses =
		(struct analyses){ .config = config, .by_file = TABLE_OF(struct analysis, file) };
}

static void forget_all(struct analyses *analyses)
{
	struct analysis *analysis;

	table__for_each(&analyses->by_file, analysis) {
		gate_plan__free(analysis->plan);
		sites__free(analysis->sites);
		close(analysis->fd);
	}
	table__clear(&analyses->by_file);
}

static void mention_unexplained(const struct sites *sites, const char *version)
{
	if (sites->unexplained)
		log_note(
			"%u uses of the birth hook in this CPython %s could not be accounted for, so some births may go uncounted",
			sites->unexplained, version);
	if (sites->unexplained_allocations)
		log_note(
			"some uses of the object allocator in this CPython %s could not be accounted for, so sizes and freelist hits may be wrong",
			version);
}

static int find_sites(struct analyses *analyses, const struct interpreter *interpreter,
		      const struct sites **sites)
{
	const struct session_config *config = analyses->config;
	bool buffers = config->mode == MODE_EXACT && !config->ids_only && !config->every_event;
	struct file_identity file = { interpreter->device, interpreter->inode };
	struct analysis *analysis = table__get(&analyses->by_file, &file);
	int err;

	if (!analysis)
		return log_fail(-ENOMEM, "out of memory");
	if (!analysis->sites) {
		err = sites__find_with(interpreter->binary, &interpreter->layout,
				       buffers ? SITES_BUFFERS : 0, &analysis->sites);
		if (err) {
			table__remove(&analyses->by_file, analysis);
			return err;
		}
		/* While the file is open, no other can take its inode number. */
		analysis->fd = fcntl(binary__fd(interpreter->binary), F_DUPFD_CLOEXEC, 0);
		mention_unexplained(analysis->sites, interpreter->version);
	}
	*sites = analysis->sites;
	return 0;
}

int analyses__plan(struct analyses *analyses, const struct interpreter *interpreter,
		   const struct gate_plan **plan)
{
	struct file_identity file = { interpreter->device, interpreter->inode };
	struct analysis *analysis = table__find(&analyses->by_file, &file);
	int err = analysis->plan ? 0
				 : gate_plan__new(interpreter->binary, &interpreter->layout,
						  analysis->sites, &analysis->plan);

	*plan = analysis->plan;
	return err;
}

static void on_message(void *spoke, const char *message)
{
	(void)message;
	*(bool *)spoke = true;
}

/* Work that has something to say is left to be done again, so that it is said in its turn. */
static void *work_ahead(void *ctx)
{
	struct analyses *analyses = ctx;
	struct interpreter *interpreter;
	const struct gate_plan *plan;
	const struct sites *sites;
	bool spoke = false;

	log_redirect(on_message, &spoke);
	if (!interpreter__open(analyses->config->pids[0], &interpreter)) {
		if (!find_sites(analyses, interpreter, &sites) &&
		    analyses->config->mode != MODE_EXACT)
			analyses__plan(analyses, interpreter, &plan);
		interpreter__close(interpreter);
	}
	log_redirect(NULL, NULL);
	if (spoke)
		forget_all(analyses);
	return NULL;
}

void analyses__work_ahead(struct analyses *analyses)
{
	analyses->working_ahead = analyses->config->pid_count &&
				  !start_thread(&analyses->thread, work_ahead, analyses);
}

static void catch_up(struct analyses *analyses)
{
	if (analyses->working_ahead)
		pthread_join(analyses->thread, NULL);
	analyses->working_ahead = false;
}

int analyses__sites(struct analyses *analyses, const struct interpreter *interpreter,
		    const struct sites **sites)
{
	catch_up(analyses);
	return find_sites(analyses, interpreter, sites);
}

void analyses__clear(struct analyses *analyses)
{
	catch_up(analyses);
	forget_all(analyses);
}
