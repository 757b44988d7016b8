/* What one sweep found: the suspended tasks of a process, counted by chain. */
#pragma once

#include "base/map.h"
#include "cpython/task.h"
#include "sampler/recorder.h"

/* Tasks that the profile cannot tell apart. Those that are lost or left out have no stack. */
struct task_group {
    struct observation seen;
    uint32_t tasks;
};

/* Starts zeroed but for the first two. */
struct task_tally {
    struct recorder *recorder;
    struct process *process;
    struct task_group *groups; /* array; two may be alike */
    struct map indexes;        /* of those, by all that decides an observation */
    /* Only where requests have labels: who awaits whom. */
    struct tallied_task *tasks; /* array */
    struct map awaiters;        /* indexes of those, by the task that they await */
    uint64_t thread_state;      /* of the last task, and its thread */
    struct thread *thread;
};

void task_tally_deinit(struct task_tally *tally);
void task_tally_add(struct task_tally *tally, const struct py_task *task,
                    const struct snapshot *snapshot);
void task_tally_add_missed(struct task_tally *tally, enum capture_result why, size_t tasks);
/* After the last: gives each task the request's labels of the one task that awaits it. */
void task_tally_finish(struct task_tally *tally);
/* Hands the counts to the sinks that want them. */
void task_tally_publish(const struct task_tally *tally, uint64_t time);
