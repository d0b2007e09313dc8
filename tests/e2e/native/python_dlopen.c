/* SPDX-License-Identifier: BSD-2-Clause */
/* A program that is not Python until it loads the library that $PLUGIN names. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW | RTLD_GLOBAL);
	int (*python_main)(int, char **) = plugin ? dlsym(plugin, "Py_BytesMain") : NULL;

	if (!python_main) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	return python_main(argc, argv);
}
