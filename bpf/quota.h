/* What the scheduler knows of time that a task loses to a CPU quota.
 *
 * Up to Linux 6.17 it stops a cgroup's whole queue on a CPU, with the tasks that are in it or wake
 * into it. From 6.18 it stops each task as that returns to user mode. Either way a queue sums the
 * time for which it was throttled, by its own group's limit or by an ancestor's. */
#pragma once

#include "current_task.h"

const volatile bool tells_throttling = false;

struct quota_state {
    __u64 queue; /* 0 unless a quota has ever throttled it */
    __u64 total; /* of its throttled times that have ended */
    bool is_throttled;
};

static __always_inline bool kernel_throttles_tasks(void)
{
    return bpf_core_field_exists(((struct task_struct *)0)->throttled);
}

static __always_inline __u64 queue_throttled_time(__u64 address)
{
    struct cfs_rq *queue = (struct cfs_rq *)address;
    struct cfs_rq___old *old = (struct cfs_rq___old *)address;
    if (bpf_core_field_exists(queue->throttled_clock_self_time))
        return BPF_CORE_READ(queue, throttled_clock_self_time);
    if (bpf_core_field_exists(old->throttled_clock_pelt_time))
        return BPF_CORE_READ(old, throttled_clock_pelt_time);
    if (bpf_core_field_exists(old->throttled_clock_task_time))
        return BPF_CORE_READ(old, throttled_clock_task_time);
    return 0;
}

/* Of a runnable task that is not on a CPU. */
static __always_inline struct quota_state quota_state_of(struct task_struct *task)
{
    if (!bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count) ||
        (kernel_throttles_tasks() && !BPF_CORE_READ(task, throttled)))
        return (struct quota_state){0};
    struct cfs_rq *queue = BPF_CORE_READ(task, se.cfs_rq);
    bool is_throttled = kernel_throttles_tasks() || BPF_CORE_READ(queue, throttle_count) > 0;
    __u64 total = queue_throttled_time((__u64)queue);
    return (struct quota_state){is_throttled || total ? (__u64)queue : 0, total, is_throttled};
}
