/* Which thread to copy. */
#pragma once

#include "copy_program.h"
#include "cpython/runtime.h"

/* Plain data, but for the runtime. The program, if any, must last as long as pybpf runs. */
struct py_subject {
    const struct py_runtime *runtime;
    pid_t pid;
    pid_t tid;
    uint32_t image;       /* any number that changes when the process execs */
    uint32_t incarnation; /* any that differs from that of the pid's last owner */
    uint32_t copy;        /* enum copy_flags */
    uint64_t ident;       /* Python's id for the thread; 0 when it has none */
    uint64_t state;       /* its PyThreadState */
    uint64_t creator;     /* as in py_thread */
    bool find_state;      /* `state` is only a guess, and may be 0: search by `ident` */
    uint64_t frame;       /* where to start, if not at the top frame */
    size_t value_budget;  /* for a thread that is stopped: characters for each variable, or 0 */
    const struct copy_program *program; /* or NULL */
};
