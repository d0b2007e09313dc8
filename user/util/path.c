/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/path.h"

#include <string.h>

char *tidy_path(const char *path, char out[PATH_MAX])
{
	size_t root = *path == '/', used = root, length;

	out[0] = '/';
	for (; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		if (length == 2 && !strncmp(path, "..", 2)) {
			const char *slash = memrchr(out + root, '/', used - root);

			used = slash ? (size_t)(slash - out) : root;
		} else if (length > 1 || *path != '.') {
			if (used + length + 2 > PATH_MAX)
				break;
			if (used > root)
				out[used++] = '/';
			memcpy(out + used, path, length);
			used += length;
		}
	}
	out[used] = '\0';
	return out;
}
