// SPDX-License-Identifier: BSD-2-Clause
/* Holds objects in the two ways that cannot be seen from Python. */
#include <Python.h>

struct box {
	PyObject ob_base;
	PyObject *content;
	PyObject *once_held; /* left dangling on purpose */
};

static PyTypeObject box_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "keeper.Box",
	.tp_basicsize = sizeof(struct box),
};

static PyObject *box(PyObject *module, PyObject *args)
{
	struct box *made = PyObject_New(struct box, &box_type);

	(void)module;
	if (!made || !PyArg_ParseTuple(args, "OO", &made->content, &made->once_held))
		return NULL;
	Py_INCREF(made->content);
	return (PyObject *)made;
}

static PyObject *leak(PyObject *module, PyObject *object)
{
	(void)module;
	Py_INCREF(object);
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	{ "box", box, METH_VARARGS, NULL },
	{ "leak", leak, METH_O, NULL },
	{ 0 },
};

static struct PyModuleDef definition = {
	.m_base = PyModuleDef_HEAD_INIT,
	.m_name = "keeper",
	.m_methods = methods,
};

PyMODINIT_FUNC PyInit_keeper(void)
{
	return PyType_Ready(&box_type) ? NULL : PyModule_Create(&definition);
}
