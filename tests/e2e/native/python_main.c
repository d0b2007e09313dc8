/* SPDX-License-Identifier: BSD-2-Clause */
/* An interpreter that lives in a shared libpython. */
#include <Python.h>

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}
