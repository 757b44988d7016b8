/* Divides a wait that a CPU quota had a part in, so that only that part counts as throttled. */
#pragma once

#include "thread_clocks.h"

/* The scheduler's clock and ours are read some microseconds apart. */
#define SHORTEST_PART 100000

/* As the task comes onto a CPU. One that was throttled may then have queued behind others, and one
 * that queued may have been throttled meanwhile. */
__noinline int divide_wait(__u64 task_address, __u64 now)
{
    struct task_struct *task = (struct task_struct *)task_address;
    struct thread_clock *clock = tells_throttling ? clock_of(task_tid(task)) : 0;
    if (!clock || !clock->since || now <= clock->since)
        return 0;
    __u64 length = now - clock->since;
    __u64 throttled = queue_throttled_time(clock->queue) - clock->queue_throttled;
    if (throttled > length)
        throttled = length;
    bool began_throttled = clock->activity == ACTIVITY_THROTTLED;
    __u64 rest = began_throttled ? length - throttled : throttled;
    if (rest >= SHORTEST_PART)
        clock_end_wait(clock, task, began_throttled ? ACTIVITY_RUNNABLE : ACTIVITY_THROTTLED,
                       now - rest);
    return 0;
}

/* Loaded only where whole queues are throttled: there a thread that wakes may not run for the rest
 * of the period, and would seem to sleep on. The queue's lock is held, as at a switch. */
SEC("raw_tp/sched_wakeup")
int on_woken(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct quota_state quota = quota_state_of(task);
    struct thread_clock *clock = quota.queue ? clock_of(task_tid(task)) : 0;
    if (!clock || !clock->since || !activity_is_sleep(clock->activity))
        return 0;
    clock->queue = quota.queue;
    clock->queue_throttled = quota.total;
    if (quota.is_throttled)
        clock_end_wait(clock, task, ACTIVITY_THROTTLED, bpf_ktime_get_ns());
    return 0;
}
