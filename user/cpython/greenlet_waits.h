/* What a suspended greenlet of gevent or eventlet waits for. */
#pragma once

#include "base/map.h"
#include "cpython/runtime.h"
#include "cpython/task.h"
#include "cpython/view.h"

/* A function in which greenlets wait. */
struct waiting_function {
    const char *file;        /* how its path ends */
    const char *name;        /* how that starts */
    enum py_await_kind kind; /* AWAIT_NOTHING: it only switches, and its caller knows why */
    const char *variable;    /* the delay of a timer, or else the object; or NULL */
};

/* NULL when the code is no such function's. */
const struct waiting_function *waiting_function_of(const struct py_runtime *runtime,
                                                   struct memory *fixed, uint64_t code);

/* gevent's locks, events and queues are compiled, so they have no frames. But each of them lists
 * the greenlets that wait for it. A zeroed struct is empty. */
struct gevent_waiters {
    struct map kinds;              /* type -> enum py_await_kind */
    struct map indexes;            /* greenlet -> index in `waiters` */
    struct gevent_waiter *waiters; /* array */
    uint64_t waiter_type;
};

void gevent_waiters_deinit(struct gevent_waiters *all);
/* Adds the types that can be waited for to an array. Give it a rationed_memory. */
void gevent_waiters_find_types(struct gevent_waiters *all, const struct py_runtime *runtime,
                               struct memory *memory, uint64_t **types);
/* Notes who waits for an object of one of those. `greenlets` has all that there are as its keys. */
void gevent_waiters_add(struct gevent_waiters *all, const struct py_runtime *runtime,
                        struct memory *memory, uint64_t object, const struct map *greenlets);
/* Fills in `awaits` if the greenlet is still where it was noted. */
void gevent_waiters_explain(const struct gevent_waiters *all, const struct py_runtime *runtime,
                            struct memory *objects, uint64_t greenlet, struct py_await *awaits);
