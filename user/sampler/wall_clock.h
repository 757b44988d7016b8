/* Wall-clock accounting under BPF.
 *
 * The scheduler hook keeps, for each thread, exactly how long it has spent in each activity. That
 * time is owed to the profile, and the next stack that is seen in the same activity is paid it. So
 * each thread's total is the clock's, whatever our own waking up does to the scheduler. A thread
 * that stays off the CPU is read once.
 */
#pragma once

#include "capture/bpf.h"
#include "sampler/recorder.h"
#include "targets/targets.h"

struct wall_clock {
    struct bpf_capture *capture;
    struct recorder *recorder;
    struct reader reader;
    uint64_t interval; /* the mean time between two rounds */
    uint64_t last_round;
    uint64_t gap;     /* between the last two rounds */
    uint64_t dropped; /* how many of the ticks that BPF dropped have been counted as lost */
    uint64_t threads_without_clock;
};

void wall_clock_init(struct wall_clock *wall, struct bpf_capture *capture,
                     struct recorder *recorder);
void wall_clock_deinit(struct wall_clock *wall);

/* `born` is when the thread started, or 0 if its past is not to be counted. */
void wall_clock_add_thread(struct wall_clock *wall, struct process *process, pid_t tid,
                           uint64_t born);
/* Settles its account up to `time`, and removes it from the process. */
void wall_clock_remove_thread(struct wall_clock *wall, struct process *process,
                              struct thread *thread, uint64_t time);
/* Brings the process's threads into line with /proc. */
void wall_clock_sync_threads(struct wall_clock *wall, struct process *process);

void wall_clock_on_snapshot(struct wall_clock *wall, struct process *process,
                            const struct snapshot *snapshot);
/* Pays for the threads that are off the CPU now. */
void wall_clock_round(struct wall_clock *wall, const struct targets *targets, uint64_t now);
