// SPDX-License-Identifier: BSD-2-Clause
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "target/follow.h"
#include "target/procfs.h"
#include "util/table.h"

struct relative {
	pid_t pid;
	pid_t parent;
};

/* /proc/PID/task/TID/children is optional, and may skip a child while another exits. */
static int read_parents(struct table *everyone)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	int err = 0;

	if (!proc)
		return -errno;
	while (!err && (entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct relative *relative;
		struct task_stat stat;

		if (pid <= 0 || pid == getpid() || procfs__stat(pid, &stat) || stat.state == 'Z')
			continue;
		relative = table__get(everyone, &pid);
		if (relative)
			relative->parent = stat.parent;
		else
			err = -ENOMEM;
	}
	closedir(proc);
	return err;
}

/* Each pass over @everyone adds at least one more generation. */
static int add_generations(struct table *family, const struct table *everyone)
{
	const struct relative *relative;
	u32 before;

	do {
		before = family->count;
		table__for_each(everyone, relative)
			if (table__find(family, &relative->parent) &&
			    !table__get(family, &relative->pid))
				return -ENOMEM;
	} while (family->count > before);
	return 0;
}

int list_descendants(pid_t pid, pid_t **descendants)
{
	struct table everyone = TABLE_OF(struct relative, pid), family = everyone;
	int count = table__get(&family, &pid) ? read_parents(&everyone) : -ENOMEM;

	if (!count)
		count = add_generations(&family, &everyone);
	*descendants = count ? NULL : calloc(family.count, sizeof(pid_t));
	if (!count && !*descendants)
		count = -ENOMEM;
	for (u32 i = 1; *descendants && i < family.count; i++)
		(*descendants)[count++] = ((struct relative *)table__at(&family, i))->pid;
	table__clear(&everyone);
	table__clear(&family);
	return count;
}
