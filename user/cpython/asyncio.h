/* Where one interpreter keeps its asyncio tasks, and what one task is doing. */
#pragma once

#include <sys/types.h>

#include "cpython/asyncio_layout.h"
#include "cpython/task.h"
#include "cpython/view.h"

/* Plain data. Addresses are 0 for what the interpreter lacks. */
struct py_asyncio {
    struct py_asyncio_layout layout;
    uint64_t interpreter;
    uint64_t task_type, future_type;               /* of _asyncio */
    uint64_t python_task_type, python_future_type; /* _PyTask and _PyFuture */
    uint64_t gather_type;
    uint64_t weak_tasks;    /* a set of weak references; from 3.14 only to tasks in pure Python */
    uint64_t eager_tasks;   /* 3.12 and later: a set of tasks in their first step; likewise */
    uint64_t current_tasks; /* a dict from each loop to the task that it is running; likewise */
    uint64_t modules_stamp; /* of sys.modules, when asyncio was not in it */
    pid_t fork_pid; /* for the caller to set: what getpid() gives, in a child that has not execed */
};

enum py_asyncio_search {
    PY_ASYNCIO_ABSENT, /* not imported, or not yet wholly */
    PY_ASYNCIO_FOUND,
    PY_ASYNCIO_REFUSED, /* its layout is not known; `err` names the version */
};

/* `asyncio` starts zeroed, or as an earlier call left it: the answer that it is still absent then
 * takes three reads. What is found lasts as long as the interpreter. */
enum py_asyncio_search py_asyncio_find(struct py_asyncio *asyncio, const struct py_runtime *runtime,
                                       struct memory *memory, uint64_t interpreter,
                                       struct error *err);

/* Remembers what it has learnt of types and code. It copies its arguments, and is for one thread.
 */
struct py_asyncio_reader;

struct py_asyncio_reader *py_asyncio_reader_create(const struct py_runtime *runtime,
                                                   const struct py_asyncio *asyncio);
void py_asyncio_reader_destroy(struct py_asyncio_reader *reader);
DEFINE_CLEANUP(struct py_asyncio_reader, py_asyncio_reader_destroy)
/* Types and code can be freed, and their addresses used again: call this before each sweep. */
void py_asyncio_reader_refresh(struct py_asyncio_reader *reader);

/* Leaves `awaits.tasks` empty and partial from now on, which saves reading a gather's children. */
void py_asyncio_reader_skip_awaited(struct py_asyncio_reader *reader);

enum py_task_outcome {
    PY_TASK_READ,
    PY_TASK_FINISHED,
    PY_TASK_SWITCHING,  /* a greenlet in the midst of a switch */
    PY_TASK_UNREADABLE, /* a read failed, or what it gave makes no sense */
};

/* What a proof needs. It is filled in as far as the reading came, whatever the outcome. */
struct py_task_ties {
    uint64_t loop;
    uint64_t context; /* which is entered during each step of the task */
};

/* A function of the bytes that it reads, which goes on past a failed read as far as it can. No
 * failure is remembered. Every frame is covered by a read, up to the end of its locals. `task`
 * starts zeroed, or as an earlier call left it, whose arrays are then used again; py_task_deinit
 * frees it. Its `thread_state` is left 0. */
enum py_task_outcome py_asyncio_read_task(struct py_asyncio_reader *reader, struct py_view *view,
                                          uint64_t address, struct py_task *task,
                                          struct py_task_ties *ties);

/* The loop that a thread state is running, or 0. A loop that no state gives is not running. */
uint64_t py_asyncio_running_loop(const struct py_asyncio *asyncio, const struct py_runtime *runtime,
                                 struct memory *memory, uint64_t thread_state);
/* An array of the loops that are amid a step of a task. From 3.14, of one in pure Python. */
uint64_t *py_asyncio_stepping_loops(const struct py_asyncio *asyncio,
                                    const struct py_runtime *runtime, struct memory *memory);
