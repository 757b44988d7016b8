/* From the futex that a thread sleeps on to the lock that it waits for. */
#pragma once

#include "cpython/lock_reader.h"

/* Stands for the global import lock where an object is expected. */
#define PY_IMPORT_LOCK 1

struct py_lock {
    enum py_lock_kind kind;
    uint64_t object;
    uint64_t owner; /* where it keeps its holder's ident; 0 when it keeps none */
};

/* What the thread sleeps on: a semaphore, or from 3.13 an address that it is parked at. */
struct py_lock_clue {
    uint64_t futex;
    uint64_t parked; /* or 0 */
};

struct py_lock_clue py_lock_clue_read(struct py_lock_reader *reader, uint64_t futex);

/* Each gives a lock only if the clue leads into it, and otherwise one of no kind. */
struct py_lock py_lock_match(struct py_lock_reader *reader, struct py_lock_clue clue,
                             uint64_t object);
struct py_lock py_lock_find_near(struct py_lock_reader *reader, struct py_lock_clue clue,
                                 const struct frame_copy *frame, uint64_t interpreter);
struct py_lock py_lock_find_on_c_stack(struct py_lock_reader *reader, struct py_lock_clue clue,
                                       uint64_t stack_pointer);

/* These three give a thread's ident, or 0. The second takes an int. */
uint64_t py_lock_owner(struct py_lock_reader *reader, const struct py_lock *lock);
uint64_t py_lock_ident(struct py_lock_reader *reader, uint64_t object);
/* From 3.13, for a thread that is joining another. */
uint64_t py_lock_joined_ident(struct py_lock_reader *reader, struct py_lock_clue clue);

/* Of a buffer's file; -1 when it has none. */
int py_lock_descriptor(struct py_lock_reader *reader, const struct py_lock *buffer);
