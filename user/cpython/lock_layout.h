/* Where CPython keeps what leads to a lock and its holder. Byte offsets, or FIELD_ABSENT. */
#pragma once

#include "cpython/runtime.h"

enum py_lock_kind {
    PY_LOCK_NONE,
    PY_LOCK_PLAIN,
    PY_LOCK_RECURSIVE,
    PY_LOCK_BUFFER, /* of a buffered file */
    PY_LOCK_SIMPLE_QUEUE,
    PY_LOCK_SEMAPHORE, /* multiprocessing's */
    PY_LOCK_IMPORT,    /* the global one, which is no object */
    PY_LOCK_MODULE,    /* importlib's, for one module */
};

struct py_lock_type {
    const char *name;
    enum py_lock_kind kind;
    uint16_t size;  /* these three from the end of the header; a size of 0 stands for any */
    uint16_t mutex; /* the PyMutex itself, or a pointer to that or to a semaphore */
    uint16_t owner; /* a thread's ident */
};

struct py_lock_layout {
    uint16_t method_function, method_self; /* of a bound method, built in or not */
    uint16_t function_code;
    uint16_t code_names, code_handlers;       /* co_names and co_exceptiontable */
    uint16_t frame_block_count, frame_blocks; /* up to 3.10 */
    uint16_t frame_globals;
    uint16_t thread_serial; /* PyThreadState's id */
    uint16_t buffer_mutex, buffer_raw, raw_descriptor;
    uint16_t import_owner;  /* from the global import lock's mutex */
    uint16_t parked_before; /* how far before a parked thread's futex its address lies */
    uint16_t handle_ident, handle_exit; /* of a ThreadHandle */
};

struct py_lock_layout py_lock_layout_of(const struct py_runtime *runtime);
/* The row of that very type, or NULL. `size` is without the header. */
const struct py_lock_type *py_lock_type_find(const char *name, uint64_t size);
