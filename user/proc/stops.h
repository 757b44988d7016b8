/* Why a thread cannot run, whatever it was waiting for. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum stop_cause {
    NOT_STOPPED,
    STOPPED_BY_SIGNAL,
    STOPPED_BY_TRACER,
    STOPPED_BY_FREEZER,
};

struct stop {
    enum stop_cause cause;
    pid_t tracer; /* 0 unless it is the cause, and in our PID namespace */
};

/* By a signal or a tracer. */
struct stop thread_find_stop(pid_t pid, pid_t tid);
/* Whether its cgroup, of either version, is frozen. That must be mounted in the usual place. */
bool thread_is_frozen(pid_t tid);
