// SPDX-License-Identifier: BSD-2-Clause
#include "cmd/run.h"
#include "doctor/checkup.h"

int cmd_doctor(const struct options *options)
{
	struct checkup checkup = { .out = run_open_output(options) };
	struct jsonl json;
	int err;

	if (!checkup.out)
		return STATUS_FAILED;
	jsonl__init(&json, checkup.out, NULL);
	checkup.json = options->json ? &json : NULL;
	checkup__begin(&checkup);
	check_host(&checkup);
	for (int i = 0; i < options->pid_count; i++)
		check_process(&checkup, options->pids[i], options->repair);
	err = checkup__end(&checkup);
	jsonl__clear(&json);
	err = run_close_output(checkup.out, options) ?: err;
	return err || checkup.counts[HEALTH_FAILED] ? STATUS_FAILED : STATUS_OK;
}
