/* What the tick of a native thread says of the Python threads that it may be working for.
 *
 * Each of those is copied into a snapshot of its own, a *look*, which goes through the ring first.
 * One that has not run since its last look is only listed.
 */
#pragma once

#include "types.h"

#define CALLERS_MOST 256
/* In each stretch of 2^31 ns, looks and workers' stacks are sent anew. So the reader may forget. */
#define RENEWAL_BITS 31

/* A look's `weight`. Any odd number says that the thread was off the CPU, and tells its stays there
 * apart. Only such a look has registers and a C stack. */
enum look_stamp {
    LOOK_RUNNING = 0, /* on another CPU, at one instruction of one frame throughout the copy */
    LOOK_MOVED = 2,   /* its frames may be of several moments */
};

static inline bool look_is_still(__u32 stamp)
{
    return stamp & 1;
}

struct listed_caller {
    __u32 tid;
    __u32 stamp; /* of the look that holds now */
};

/* A RANGE_WORKER. It ends after `count` callers. */
struct worker_note {
    __u64 ip;          /* in user mode */
    __u64 born;        /* tells the owners of a tid apart */
    __u32 is_complete; /* every thread that has Python frames is listed */
    __u32 count;
    struct listed_caller callers[CALLERS_MOST];
};

#define WORKER_NOTE_SIZE(count)                                                                    \
    (__builtin_offsetof(struct worker_note, callers) + (count) * sizeof(struct listed_caller))
