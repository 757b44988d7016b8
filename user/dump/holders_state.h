/* What the parts of the finder of Python's own locks share. */
#pragma once

#include "base/array.h"
#include "cpython/lock_claims.h"
#include "dump/holders_search.h"

struct python_locks {
    struct lock_search *search;
    struct py_lock_reader reader;
    struct map notified_sites; /* the places in Condition.wait where it awaits a notification */
    struct map holders;        /* by lock: an index into `found` */
    struct holder *found;      /* array */
    struct py_claims *hints;   /* array, in step with the threads: unproved. NULL until needed */
    uint64_t **reaches;        /* likewise: arrays of the locks that each could take by a call */
    uint64_t last_lock;        /* the next waiter is likely to be in the same queue */
    size_t queue_checks;       /* so far */
    bool has_tid_offset;
    int32_t tid_offset;   /* in the C library's record of a thread; 0 when unknown */
    uint64_t counted;     /* the interpreter that `first_ended` is of */
    uint64_t first_ended; /* the lowest serial number of a thread state that is gone */
};

/* One thread's wait for one lock. */
struct python_wait {
    const struct lock_thread *waiter;
    struct py_lock_clue clue;
    struct py_lock lock;
};

struct holder {
    pid_t tid; /* 0 when unknown */
    bool is_gone;
    bool is_by_with, may_be_heir; /* as in struct dump_lock */
};

/* The waiter's frame at `depth` from the innermost, which has no code when there is none. */
static inline const struct frame_copy *waiter_frame(const struct lock_thread *waiter, size_t depth)
{
    static const struct frame_copy none;
    array_each(frame, waiter->sighting.frames) {
        if (frame->code && depth-- == 0)
            return frame;
    }
    return &none;
}
