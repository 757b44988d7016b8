/* An extension whose one function writes to nowhere, with the GIL released. */
#include <Python.h>

static int *volatile nowhere;

static PyObject *crash(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    PyThreadState *state = PyEval_SaveThread();
    *nowhere = 1;
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"crash", crash, METH_NOARGS, NULL}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "crasher", .m_methods = methods};

PyMODINIT_FUNC PyInit_crasher(void);

PyMODINIT_FUNC PyInit_crasher(void)
{
    return PyModule_Create(&module);
}
