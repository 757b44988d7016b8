#include "dump/holders_purposes.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/environment.h"

#define ROLE_DEPTH 4
#define WRAPPERS_MOST 8

enum purpose {
    FOR_LOCK,
    FOR_WORK,
    FOR_RESULT
};

/* A function that waits in the way of `inner` is called `kind`. */
static const struct wrapper {
    enum py_lock_module module;
    enum purpose purpose;
    const char *function, *inner, *kind, *role;
} WRAPPERS[] = {
    {PY_IN_THREADING, FOR_WORK, "wait_for", "Condition.wait", "Condition.wait", NULL},
    {PY_IN_THREADING, FOR_WORK, "wait", "Condition.wait", "Event.wait", NULL},
    {PY_IN_THREADING, FOR_LOCK, "acquire", "Condition.wait", "Semaphore", NULL},
    {PY_IN_THREADING, FOR_RESULT, "_enter", "Condition.wait", "Barrier.wait", NULL},
    {PY_IN_THREADING, FOR_RESULT, "_wait", "Condition.wait", "Barrier.wait", NULL},
    {PY_IN_THREADING, FOR_RESULT, "join", "Condition.wait", "Thread.join", NULL}, /* 2.7 */
    {PY_IN_THREADING, FOR_RESULT, "start", "Event.wait", "Thread.start", NULL},
    {PY_IN_QUEUE, FOR_WORK, "get", "Condition.wait", "Queue.get", NULL},
    {PY_IN_QUEUE, FOR_RESULT, "put", "Condition.wait", "Queue.put", NULL},
    {PY_IN_QUEUE, FOR_RESULT, "join", "Condition.wait", "Queue.join", NULL},
    {PY_IN_FUTURES, FOR_RESULT, "result", "Condition.wait", "Future.result", NULL},
    {PY_IN_FUTURES, FOR_RESULT, "exception", "Condition.wait", "Future.exception", NULL},
    {PY_IN_FUTURES, FOR_RESULT, "wait", "Event.wait", "futures.wait", NULL},
    {PY_IN_FUTURES, FOR_RESULT, "as_completed", "Event.wait", "futures.as_completed", NULL},
    {PY_IN_THREAD_POOL, FOR_WORK, "_worker", "SimpleQueue.get", "SimpleQueue.get", "idle pool"},
    {PY_IN_THREAD_POOL, FOR_WORK, "_worker", "Queue.get", "Queue.get", "idle pool"},
    {PY_IN_PROCESS_POOL, FOR_WORK, "worker", "SimpleQueue.get", "SimpleQueue.get", "idle pool"},
    {PY_IN_PROCESS_POOL, FOR_WORK, "worker", "Queue.get", "Queue.get", "idle pool"},
    {PY_IN_PROCESS_POOL, FOR_RESULT, "wait", "Event.wait", "AsyncResult.wait", NULL},
    {PY_IN_PROCESS_POOL, FOR_RESULT, "wait", "Condition.wait", "AsyncResult.wait", NULL}, /* 2.7 */
    {PY_IN_PROCESS_POOL, FOR_RESULT, "next", "Condition.wait", "Pool.imap", NULL},
    {PY_IN_PROCESS_LOCKS, FOR_LOCK, "__enter__", "SemLock", "SemLock", NULL},
    {PY_IN_PROCESS_LOCKS, FOR_WORK, "wait_for", "Condition.wait", "Condition.wait", NULL},
    {PY_IN_PROCESS_LOCKS, FOR_WORK, "wait", "Condition.wait", "Event.wait", NULL},
    /* Its readers take turns at the pipe. */
    {PY_IN_PROCESS_QUEUES, FOR_WORK, "get", "SemLock", "Queue.get", NULL},
    {PY_IN_PROCESS_QUEUES, FOR_RESULT, "join", "Condition.wait", "Queue.join", NULL},
};

/* The lock is an attribute of `self` in one of the innermost frames. The first row wins. */
static const struct lock_keeper {
    enum py_lock_module module;
    const char *function; /* NULL for any */
    const char *attribute, *role;
} OWNERS[] = {
    {PY_IN_LOGGING, NULL, "lock", "logging handler"},
    {PY_IN_QUEUE, NULL, "mutex", "Queue"},
    {PY_IN_THREAD_POOL, "submit", "_shutdown_lock", "ThreadPoolExecutor"},
    {PY_IN_THREADING, "__enter__", "_lock", "Condition"},
    {PY_IN_THREADING, "wait", "_lock", "Condition"},
};

static const struct wrapper *find_wrapper(const struct py_lock_code *code, const char *inner)
{
    for (const struct wrapper *row = WRAPPERS; row < WRAPPERS + COUNT_OF(WRAPPERS); row++) {
        if (py_lock_code_is(code, row->module, row->function) && text_equal(row->inner, inner))
            return row;
    }
    return NULL;
}

void purpose_refine(struct python_locks *locks, const struct lock_thread *waiter, size_t depth,
                    struct dump_lock *lock)
{
    for (; depth < WRAPPERS_MOST; depth++) {
        const struct wrapper *wrapper = find_wrapper(
            py_lock_code(&locks->reader, waiter_frame(waiter, depth)->code), lock->kind);
        if (!wrapper)
            return;
        lock->kind = wrapper->kind;
        lock->role = wrapper->role;
        lock->is_for_work = wrapper->purpose == FOR_WORK;
        lock->is_for_result = wrapper->purpose == FOR_RESULT;
    }
}

static bool owns(struct py_lock_reader *reader, const struct lock_keeper *owner,
                 const struct python_wait *wait)
{
    for (size_t depth = 0; depth < ROLE_DEPTH; depth++) {
        const struct frame_copy *frame = waiter_frame(wait->waiter, depth);
        const struct py_lock_code *code = py_lock_code(reader, frame->code);
        if (code->module == owner->module &&
            (!owner->function || text_equal(code->name, owner->function)) &&
            py_lock_attribute(reader, py_lock_variable(reader, frame, "self"), owner->attribute) ==
                wait->lock.object)
            return true;
    }
    return false;
}

static bool is_lock_of_logging(struct py_lock_reader *reader, const struct python_wait *wait)
{
    if (py_lock_code(reader, waiter_frame(wait->waiter, 0)->code)->module != PY_IN_LOGGING)
        return false;
    uint64_t module = py_module_find(reader->runtime, reader->objects, "logging");
    return py_lock_attribute(reader, module, "_lock") == wait->lock.object;
}

const char *purpose_role(struct python_locks *locks, const struct python_wait *wait)
{
    for (const struct lock_keeper *owner = OWNERS; owner < OWNERS + COUNT_OF(OWNERS); owner++) {
        if (owns(&locks->reader, owner, wait))
            return owner->role;
    }
    return is_lock_of_logging(&locks->reader, wait) ? "logging module" : NULL;
}
