/* What a "stat" file under /proc says of a process or a thread. procfs.h opens them by id. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

/* The times are in nanoseconds, rounded down to this. */
#define TASK_STAT_PRECISION (10 * MILLISECOND)

/* The flag behind `is_plain_fork`, which a core has too. */
#define PF_FORKNOEXEC 0x40

struct task_stat {
    char state; /* R, S, D, T, t, Z, or X while it is being reaped */
    pid_t parent;
    bool is_exiting;    /* set well before it is a zombie */
    bool is_plain_fork; /* it has not called exec since */
    uint64_t faults;    /* page faults */
    uint64_t user_time, system_time;
    uint64_t reaped_time; /* both kinds, of the descendants that have been waited for */
    uint64_t birth;       /* since boot */
    uint64_t stack_top;   /* of the first thread; 0 when we may not know */
    int cpu;              /* where it last ran */
    int exit_status;      /* of a zombie, as wait() gives it; 0 when we may not know */
};

/* One read and no allocation. False, with nothing set, when it is gone or `fd` is -1. */
bool task_stat_read(int fd, struct task_stat *stat);
