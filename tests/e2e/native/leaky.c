// SPDX-License-Identifier: BSD-2-Clause
/* An extension with the two usual kinds of missing Py_DECREF, and a function that is right. */
#include <Python.h>

static PyObject *touch(PyObject *module, PyObject *object)
{
	Py_INCREF(object); /* <- increments */
	return PyBool_FromLong(PyObject_IsTrue(object));
}

static PyObject *has_owner(PyObject *module, PyObject *object)
{
	PyObject *owner = PyObject_GetAttrString(object, "owner"); /* <- asks */

	return owner ? PyBool_FromLong(owner != Py_None) : NULL;
}

static PyObject *same(PyObject *module, PyObject *object)
{
	Py_INCREF(object);
	return object;
}

static PyMethodDef methods[] = {
	{ "touch", touch, METH_O, NULL },
	{ "has_owner", has_owner, METH_O, NULL },
	{ "same", same, METH_O, NULL },
	{ 0 },
};

static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, "leaky", NULL, -1, methods };

PyMODINIT_FUNC PyInit_leaky(void)
{
	return PyModule_Create(&definition);
}
