/* Greenlets take turns on one C stack, and a switch changes it and the Python frames one after the
 * other. This makes the two agree before they are merged. */
#pragma once

#include "native/merge.h"
#include "snapshot.h"
#include "walk_layout.h"

struct thread_stacks {
    const struct snapshot *snapshot;
    const struct walk_layout *layout;
    struct space *space;
    struct memory *copy; /* of the C stack */
    struct native_stack *native;
    struct python_runs *runs;
};

/* Drops the native frames that are not the running greenlet's. Gives where its own part of the C
 * stack ends, or 0 if it is a thread's main one. */
uint64_t greenlet_stack_trim(const struct thread_stacks *stacks);
/* During a switch: mends the runs, or drops the native frames that may not be theirs. */
void greenlet_stack_fit(const struct thread_stacks *stacks);
