/* What userspace and the BPF program of capture/last_runs.h share. */
#pragma once

#include "types.h"

struct last_run {
    /* On the scheduler's clock, which all CPUs share: when it came to a CPU, plus what it has run
     * since. 0 for a real-time thread, of which the kernel does not keep the second part. */
    __u64 end;
    __u64 asked_at;           /* by clock_now() */
    __u64 run_time, arrivals; /* as in schedstat */
    __u32 state;
};
