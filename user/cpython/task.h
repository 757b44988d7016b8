/* An asyncio task or a greenlet: a chain of frames that need not be running on any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DEFAULT_TASK_PREFIX "Task-"

enum py_task_kind {
    PY_TASK_ASYNCIO,
    PY_TASK_GREENLET,
};

enum py_await_kind {
    AWAIT_NOTHING, /* it is running, or is a greenlet whose wait is not known */
    AWAIT_TURN,    /* it is ready, and the loop has not come to it */
    AWAIT_TIMER,
    AWAIT_LOCK,
    AWAIT_SEMAPHORE,
    AWAIT_CONDITION,
    AWAIT_EVENT,
    AWAIT_QUEUE,
    AWAIT_STREAM,
    AWAIT_TASK,
    AWAIT_GATHER,
    AWAIT_WAIT,
    AWAIT_TASK_GROUP,
    AWAIT_EXECUTOR,
    AWAIT_FUTURE, /* nothing more is known */
    AWAIT_KIND_COUNT,
};

struct py_await {
    enum py_await_kind kind;
    bool is_partial; /* it may wait for more than `tasks`, which were not read */
    uint64_t object; /* the lock, queue or the like; else 0 */
    double delay;    /* of a timer, in seconds, as it was asked for; else 0 */
    uint64_t *tasks; /* array: the unfinished tasks that it waits for, where they are known */
    uint64_t *marks; /* array: the mark of each of those */
};

struct py_task {
    enum py_task_kind kind;
    uint64_t address;
    uint64_t mark;         /* a hash of its name: addresses are used again at once */
    uint64_t thread_state; /* of the thread that runs it; 0 when there is none, or it is unknown */
    uint64_t step;         /* that thread's context_ver while the task was read; 0 if it moved */
    char *name;            /* clean UTF-8, or NULL */
    bool has_default_name; /* such as Task-812 */
    bool is_running;       /* its frames are then its thread's, and only the outermost is given */
    bool is_cut;           /* it awaits something whose frames cannot be read */
    uint64_t *frames;      /* array of their addresses, innermost first */
    struct py_await awaits;
};

/* Blanks it for another reading, and keeps its arrays. */
void py_task_reset(struct py_task *task, enum py_task_kind kind, uint64_t address);
void py_task_deinit(struct py_task *task);
/* As in `[await: KIND]`; NULL for AWAIT_NOTHING. */
const char *py_await_name(enum py_await_kind kind);
/* Whether it is empty, or like Task-812. */
bool task_name_is_default(const char *name, size_t size);
