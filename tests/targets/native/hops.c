/* An extension for every Python, whose functions call back into it, spin and sleep. */
#include <Python.h>

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define UNUSED __attribute__((unused))
/* Stands after a call, so that it does not become a jump. */
#define NOT_A_TAIL_CALL() __asm__ volatile("")
#define SPIN_ROUNDS 300000

KEPT static PyObject *hop_inner(PyObject *callback)
{
    PyObject *result = PyObject_CallObject(callback, NULL);
    NOT_A_TAIL_CALL();
    return result;
}

static inline __attribute__((always_inline)) PyObject *hop_inlined(PyObject *callback)
{
    return hop_inner(callback);
}

static PyObject *hop(UNUSED PyObject *self, PyObject *callback)
{
    PyObject *result = hop_inlined(callback);
    NOT_A_TAIL_CALL();
    return result;
}

/* Puts more on the stack than a snapshot copies. */
static PyObject *hop_far(UNUSED PyObject *self, PyObject *callback)
{
    volatile char room[1 << 20];
    room[0] = 0;
    PyObject *result = hop_inner(callback);
    return room[0] ? NULL : result;
}

KEPT static void spin_inner(void)
{
    for (volatile int i = 0; i < SPIN_ROUNDS; i++)
        continue;
}

static PyObject *spin(UNUSED PyObject *self, UNUSED PyObject *unused)
{
    spin_inner();
    Py_RETURN_NONE;
}

static PyObject *read_clock(UNUSED PyObject *self, UNUSED PyObject *unused)
{
    struct timespec now;
    for (int i = 0; i < SPIN_ROUNDS / 10; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    Py_RETURN_NONE;
}

static void handler(UNUSED int number)
{
    spin_inner();
    NOT_A_TAIL_CALL();
}

static PyObject *spin_in_handler(UNUSED PyObject *self, UNUSED PyObject *unused)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    Py_RETURN_NONE;
}

/* Calls `callback` from anonymous memory, with no unwind table and a useless frame pointer. */
static PyObject *hop_generated(UNUSED PyObject *self, PyObject *callback)
{
    /* push rbp; xor ebp, ebp; call rsi; pop rbp; ret */
    static const char code[] = "\x55\x31\xed\xff\xd6\x5d\xc3";
    static PyObject *(*generated)(PyObject *, PyObject * (*)(PyObject *));
    if (!generated) {
        int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
        void *page = mmap(NULL, sizeof(code), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        generated = memcpy(page, code, sizeof(code));
    }
    return generated(callback, hop_inner);
}

static PyObject *nap(UNUSED PyObject *self, UNUSED PyObject *unused)
{
    char byte;
    PyThreadState *state = PyEval_SaveThread();
    if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) < 0)
        abort();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static void *worker(UNUSED void *unused)
{
    for (;;)
        spin_inner();
}

static PyObject *start_worker(UNUSED PyObject *self, UNUSED PyObject *unused)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"hop", hop, METH_O, NULL},
    {"hop_far", hop_far, METH_O, NULL},
    {"hop_generated", hop_generated, METH_O, NULL},
    {"spin", spin, METH_NOARGS, NULL},
    {"spin_in_handler", spin_in_handler, METH_NOARGS, NULL},
    {"read_clock", read_clock, METH_NOARGS, NULL},
    {"nap", nap, METH_NOARGS, NULL},
    {"start_worker", start_worker, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

#if PY_MAJOR_VERSION == 2

PyMODINIT_FUNC inithops(void);
PyMODINIT_FUNC inithops(void)
{
    Py_InitModule("hops", methods);
}

#else

PyMODINIT_FUNC PyInit_hops(void);
PyMODINIT_FUNC PyInit_hops(void)
{
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT, .m_name = "hops", .m_size = -1, .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}

#endif
