/* glibc's pthread_mutex_t, which records its owner whatever its kind. */
#pragma once

#include "proc/memory.h"
#include "snapshot.h"

struct mutex_state {
    pid_t owner;    /* in the owner's own PID namespace */
    bool is_shared; /* it may lie in the memory of several processes */
};

/* For a futex call. False unless it waits for a mutex that has an owner. */
bool mutex_read(struct memory *memory, const struct system_call *call, struct mutex_state *state);
