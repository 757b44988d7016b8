/* A pool ends all its workers with SIGTERM: not only the idle ones, but also those that are still
 * starting, have just sent a result, or are leaving. */
#pragma once

#include "unwind/trace.h"

struct child_life {
    bool is_fork; /* it has not called exec */
    uint64_t age;
};

/* By its main thread as it died. False when it may have been at work, or have hung. */
bool child_is_off_duty(struct child_life life, const struct snapshot *snapshot,
                       const struct trace *trace);
