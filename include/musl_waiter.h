/* glibc sleeps on a futex inside the condition variable. musl sleeps on one in a node on the
 * thread's own stack, and the variable only points at the newest and the oldest node of its queue.
 * So a thread waits for a GIL when the GIL points at the head of the queue that it is in. */
#pragma once

#include "snapshot.h"

/* The futex's offset in a node, which starts with a pointer to the next newer one. */
#define MUSL_WAITER_FUTEX 20
#define MUSL_WAITER_ASLEEP 2
#define MUSL_FUTEX_WAIT 128
#define GIL_SIZE_MOST 256

/* Of a futex call: the node that it may sleep in, or 0. glibc aligns its mutexes otherwise. */
static inline __u64 musl_waiter_of(const struct system_call *call)
{
    __u64 node = call->arguments[0] - MUSL_WAITER_FUTEX;
    bool fits = (__u32)call->arguments[1] == MUSL_FUTEX_WAIT &&
                (__u32)call->arguments[2] == MUSL_WAITER_ASLEEP && node % sizeof(__u64) == 0;
    return fits ? node : 0;
}
