/* The thread states of a process, and the OS threads that they belong to. */
#pragma once

#include "base/map.h"
#include "cpython/runtime.h"
#include "proc/memory.h"

struct py_thread {
    uint64_t state;       /* the address of its PyThreadState */
    uint64_t interpreter; /* and of its PyInterpreterState */
    int64_t interpreter_id;
    uint64_t ident; /* thread_id: what threading.get_ident() gives */
    /* After py_loans_settle, of a state that may be borrowed: its thread_id. The rest is then of
     * the thread that runs it, and 0 if none was found. */
    uint64_t creator;
    /* These two are 0 until py_threads_find_tids, and stay so when its thread has ended. */
    pid_t tid;       /* as pybpf sees it */
    pid_t inner_tid; /* in the process's own PID namespace */
};

struct py_os_thread {
    pid_t tid, inner_tid;
};

/* An array of the addresses of the interpreters, newest first. `*whole` is as below. */
uint64_t *py_interpreters_list(const struct py_runtime *runtime, struct memory *memory,
                               bool *whole);

/* An array of every thread state of every interpreter, newest first. The lists may change under the
 * reader: the walk is bounded and checked, and `*whole` tells whether it reached their ends. */
struct py_thread *py_threads_list(const struct py_runtime *runtime, struct memory *memory,
                                  bool *whole);

/* Fills in the tids from the C library's own record of each thread, since native_thread_id goes
 * stale when C code forks. `os_threads` is an array of the process's threads. `*hint` starts at 0
 * and remembers where the C library keeps the id. */
void py_threads_find_tids(struct py_thread *threads, struct memory *memory,
                          const struct py_os_thread *os_threads, int32_t *hint);
/* The id in glibc's record of a thread, which is that of its own PID namespace; 0 when unreadable.
 */
pid_t py_thread_glibc_id(struct memory *memory, uint64_t ident);
/* Adds an entry without a state for each of `os_threads` that has none, the last first. */
void py_threads_add_blanks(struct py_thread **threads, const struct py_os_thread *os_threads);

/* gevent and eventlet replace a thread's ident by the address of a greenlet. */
bool py_ident_is_greenlet(const struct py_runtime *runtime, struct memory *memory, uint64_t ident);

/* Fills `names` with ident -> name (char *), from the threading module of every interpreter. */
void py_thread_names_read(struct map *names, const struct py_runtime *runtime,
                          struct memory *memory);
void py_thread_names_free(struct map *names);
