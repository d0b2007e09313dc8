/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/rules.h"

#include <errno.h>

#include "util/log.h"

static int check_target(const struct options *options, const struct command *command)
{
	bool selected = options->pid_count || options->matches.count || options->cgroups.count;

	if (command->bit & CMD_TARGETED && !options->pid_count && !options->command)
		return log_fail(-EINVAL, "%s needs a target: -p PID, or -- COMMAND to launch",
				command->name);
	if (options->pid_count && options->command)
		return log_fail(-EINVAL, "give -p PID or -- COMMAND, not both");
	if (command->bit & (CMD_INSPECT | CMD_HEAP) && !options->pid_count)
		return log_fail(-EINVAL, "%s needs a process: -p PID", command->name);
	if (command->bit & CMD_ONE_PID && options->pid_count > 1)
		return log_fail(-EINVAL, "%s looks at one process; give one pid", command->name);
	if (options->repair && !options->pid_count)
		return log_fail(-EINVAL, "--repair needs a process: -p PID");
	if (command->bit == CMD_SERVE && !selected && !options->all)
		return log_fail(
			-EINVAL,
			"serve changes the processes that it samples, so it needs --match, --cgroup, -p or --all");
	if (selected && options->all)
		return log_fail(-EINVAL,
				"--all selects every process; drop it, or the other selectors");
	return 0;
}

static int check_operand(const struct options *options, const struct command *command)
{
	int given = options->operand && *options->operand;

	if (command->bit == CMD_WATCH && given + options->types.count != 1)
		return log_fail(-EINVAL,
				"watch needs one object: an address, module:name or --type NAME");
	if (command->bit == CMD_INSPECT && !given)
		return log_fail(-EINVAL, "inspect needs an object: an address or module:name");
	if (command->bit == CMD_REPORT && !given)
		return log_fail(-EINVAL, "report needs a file that objsnoop record wrote");
	if (command->bit == CMD_RECORD && !options->output)
		return log_fail(-EINVAL, "record needs a file to write: -o FILE");
	return 0;
}

static int check_combinations(const struct options *options)
{
	if (options->exact && options->overhead)
		return log_fail(-EINVAL, "--exact cannot keep to --overhead; give one of them");
	if (options->json && options->format != FORMAT_UNSET && options->format != FORMAT_JSON)
		return log_fail(-EINVAL,
				"--json and -f ask for different formats; give one of them");
	if (options->threshold >= 0 && !options->base)
		return log_fail(-EINVAL,
				"--threshold needs a recording to compare with: --base FILE");
	if (options->leaks && options->base)
		return log_fail(-EINVAL,
				"--leaks and --base are different reports; give one of them");
	if (options->to && options->to <= options->from)
		return log_fail(-EINVAL, "--to must be later than --from");
	return 0;
}

int options__check(struct options *options, const struct command *command)
{
	int err = check_operand(options, command) ?: check_target(options, command);

	if (!err)
		err = check_combinations(options);
	if (command->bit == CMD_REPORT && (options->json || options->format == FORMAT_JSON)) {
		options->json = true;
		options->format = FORMAT_JSON;
	}
	return err;
}
