// SPDX-License-Identifier: BSD-2-Clause
#include "target/identity.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/procfs.h"

#define IDS_IN_STATUS 4 /* real, effective, saved, and that for files */

/* Reads the numbers on the line with this label, and returns how many there were. */
static int read_ids(char *status, const char *label, unsigned int *ids, int most)
{
	char *at = strstr(status, label);
	int count = 0;

	if (!at)
		return 0;
	at += strlen(label);
	while (count < most && isdigit(at[strspn(at, " \t")]))
		ids[count++] = strtoul(at, &at, 10);
	return count;
}

int identity__of_process(int dir, struct identity *identity)
{
	unsigned int uids[IDS_IN_STATUS], gids[IDS_IN_STATUS];
	char status[16384];
	ssize_t length = read_text_at(dir, "status", status, sizeof(status));

	if (length < 0)
		return (int)length;
	if (read_ids(status, "\nUid:", uids, IDS_IN_STATUS) != IDS_IN_STATUS ||
	    read_ids(status, "\nGid:", gids, IDS_IN_STATUS) != IDS_IN_STATUS)
		return -ENODATA;
	identity->uid = uids[IDS_IN_STATUS - 1];
	identity->gid = gids[IDS_IN_STATUS - 1];
	identity->group_count = read_ids(status, "\nGroups:", identity->groups, MAX_GROUPS);
	return 0;
}

bool identity__may_read(const struct identity *identity, const struct stat *file)
{
	bool in_group = file->st_gid == identity->gid;

	for (int i = 0; i < identity->group_count; i++)
		in_group |= file->st_gid == identity->groups[i];
	return file->st_uid == identity->uid || file->st_mode & (in_group ? S_IRGRP : S_IROTH);
}

int identity__run(const struct identity *identity, int (*action)(void *ctx), void *ctx)
{
	gid_t our_groups[MAX_GROUPS];
	int result, our_count = getgroups(MAX_GROUPS, our_groups);

	/* The raw call changes only this thread, as setfsuid does. */
	if (our_count < 0 || syscall(SYS_setgroups, identity->group_count, identity->groups))
		return -errno;
	setfsgid(identity->gid);
	setfsuid(identity->uid);
	result = (uid_t)setfsuid(identity->uid) == identity->uid ? action(ctx) : -EPERM;
	setfsuid(geteuid());
	setfsgid(getegid());
	syscall(SYS_setgroups, our_count, our_groups);
	return result;
}
