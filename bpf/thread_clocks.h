/* Keeps each watched thread's clock, at context switches. */
#pragma once

#include "gil_waits.h"
#include "quota.h"
#include "snapshot_current.h"

/* tid -> index into `clocks`. Userspace adds the threads that were there before it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} clock_slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct thread_clock);
} clocks SEC(".maps");

/* Indexes for new threads, which may be gone before userspace could give them one. */
struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, SPARE_CLOCKS);
    __type(value, __u32);
} spare_clocks SEC(".maps");

static __u64 uncopied_told_until;

static __always_inline struct thread_clock *clock_of(__u32 tid)
{
    __u32 *slot = bpf_map_lookup_elem(&clock_slots, &tid);
    return slot ? bpf_map_lookup_elem(&clocks, slot) : 0;
}

static __always_inline __u32 take_spare_clock(void)
{
    __u32 slot;
    if (bpf_map_pop_elem(&spare_clocks, &slot))
        return NO_CLOCK;
    __sync_fetch_and_add(&counters.clocks_taken, 1);
    struct thread_clock *clock = bpf_map_lookup_elem(&clocks, &slot);
    if (clock)
        *clock = (struct thread_clock){.activity = ACTIVITY_RUNNABLE};
    return slot;
}

/* Reports a new thread or process, with a clock that runs from its first instruction. */
static __always_inline void announce_birth(struct process_event *event, __u32 tid, bool is_timed)
{
    __u32 slot = is_timed ? take_spare_clock() : NO_CLOCK;
    if (is_timed)
        bpf_map_update_elem(&clock_slots, &tid, &slot, BPF_ANY);
    event->value = slot;
    if (send_event(event, is_timed) || slot == NO_CLOCK)
        return;
    bpf_map_update_elem(&clock_slots, &tid, &(__u32){NO_CLOCK}, BPF_ANY);
    if (!bpf_map_push_elem(&spare_clocks, &slot, 0))
        __sync_fetch_and_add(&counters.clocks_taken, -1);
}

/* Bounded in place. From C, clang may spill it and check a copy, which old verifiers miss. */
static __always_inline __u64 activity_index(__u64 activity)
{
    asm volatile("if %0 < %1 goto +1\n\t%0 = 0" : "+r"(activity) : "i"(ACTIVITY_COUNT));
    return activity;
}

static __always_inline void clock_switch(struct thread_clock *clock, __u32 from, __u32 to,
                                         __u64 now)
{
    __u64 stay = clock->since && now > clock->since ? now - clock->since : 0;
    clock->spent[activity_index(from)] += stay;
    if (settings.time_gil_waits)
        gil_wait_advance(clock, from, stay);
    clock->since = now;
    clock->activity = to;
    clock->checksum = thread_clock_checksum(clock);
}

static __always_inline __u32 current_state(void)
{
    struct task_struct *task = current_task();
    if (!bpf_core_field_exists(task->__state))
        return BPF_CORE_READ((struct task_struct___old *)task, state);
    return CURRENT_TASK(__state);
}

static __always_inline const struct target *current_target(void)
{
    __u32 pid = current_pid();
    return bpf_map_lookup_elem(&targets, &pid);
}

static __always_inline void note_untold(struct untold_waits *untold, __u64 length)
{
    __u64 index = length_class(length);
    barrier_var(index);
    if (index < SUMMED_CLASSES)
        untold->by_class[index] += length;
}

/* Userspace is told the length of each wait whose stack it may know. */
static __always_inline void clock_end_wait(struct thread_clock *clock, struct task_struct *task,
                                           __u32 next, __u64 now)
{
    __u64 activity = activity_index(clock->activity);
    __u64 since = clock->since;
    bool may_be_known = clock->is_copied || !clock->checksum || now - since >= settings.brief_wait;
    clock->is_copied = next != ACTIVITY_RUNNING && may_be_known;
    clock_switch(clock, activity, next, now);
    if (!since || activity == ACTIVITY_RUNNING)
        return;
    if (!may_be_known) {
        note_untold(&clock->untold[activity], now - since);
        return;
    }
    struct wait_event ended = {
        {RECORD_WAIT_ENDED, task_pid(task), task_tid(task), .time = now, .value = now - since},
        clock->spent[activity],
        activity,
        next,
        clock->untold[activity],
    };
    ring_offer(&ended, sizeof(ended));
}

static __always_inline void clock_switch_in(struct thread_clock *clock, struct task_struct *task,
                                            __u64 now)
{
    clock->queue = 0;
    clock_end_wait(clock, task, ACTIVITY_RUNNING, now);
}

/* The hook is not run at every switch. If the current thread's clock says that it still waits, the
 * wait ended as long ago as the scheduler has now had it running. */
static __always_inline void clock_notice_return(struct thread_clock *clock, __u64 now)
{
    if (clock->activity == ACTIVITY_RUNNING || !clock->checksum || now <= clock->since)
        return;
    __u64 ran = CURRENT_TASK(se.sum_exec_runtime) - CURRENT_TASK(se.prev_sum_exec_runtime);
    if (ran < now - clock->since)
        clock_switch_in(clock, current_task(), now - ran);
}

/* At the current thread's exit or exec. */
static __always_inline void clock_stop(__u32 tid)
{
    const __u32 *slot = bpf_map_lookup_elem(&clock_slots, &tid);
    if (!slot)
        return;
    __u64 now = bpf_ktime_get_ns();
    struct thread_clock *clock = bpf_map_lookup_elem(&clocks, slot);
    if (bpf_map_delete_elem(&clock_slots, &tid))
        return;
    if (!clock) {
        __sync_fetch_and_add(&counters.untimed, now - CURRENT_TASK(start_time));
        return;
    }
    clock_notice_return(clock, now);
    clock_switch(clock, ACTIVITY_RUNNING, ACTIVITY_RUNNING, now);
    clock->since = 0;
    clock->checksum = thread_clock_checksum(clock);
}

/* How long a wait will be is not known at its start, and at its end the thread's memory is out of
 * reach. So every wait is copied, or an even share of them when that would cost too much. */
static __always_inline void copy_wait(void *context, struct thread_clock *clock, __u64 now)
{
    struct cpu *cpu = own_cpu();
    if (!cpu)
        return;
    __u32 stride = pace_wait(&cpu->pace, settings.wait_share, now);
    const struct target *target = stride ? current_target() : 0;
    struct workspace *workspace = target && target->image ? workspace_take(cpu) : 0;
    if (!workspace)
        return;
    snapshot_begin(workspace, target, current_pid(), now);
    workspace->walk.snapshot.activity = clock->activity;
    workspace->walk.snapshot.weight = stride;
    clock->is_copied = snapshot_finish(context, workspace, false);
    workspace_release(cpu);
    pace_note_wait(&cpu->pace, bpf_ktime_get_ns() - now);
}

/* While every wait is copied, userspace hardly looks at the clocks. A full ring wakes it anyway. */
static __always_inline void tell_of_uncopied_wait(__u64 now)
{
    if (now < uncopied_told_until || !ring_has_room(SNAPSHOT_MAX_SIZE))
        return;
    uncopied_told_until = now + UNCOPIED_PAUSE;
    send_event(EVENT(RECORD_UNCOPIED), true);
}

/* For the current thread, which leaves its CPU though it could run on. Gives its activity. */
static __always_inline __u32 clock_join_queue(struct thread_clock *clock)
{
    struct quota_state quota = quota_state_of(current_task());
    clock->queue = quota.queue;
    clock->queue_throttled = quota.total;
    return quota.is_throttled ? ACTIVITY_THROTTLED : ACTIVITY_RUNNABLE;
}

/* The thread that leaves is still the current one, so its memory can be read. */
static __always_inline void clock_switch_out(void *context, struct thread_clock *clock,
                                             bool preempted, __u64 now)
{
    __u32 activity = ACTIVITY_RUNNABLE;
    struct system_call call = {.number = NO_SYSCALL};
    if (!preempted && current_state()) {
        current_system_call(&call);
        const struct target *owner = call.number == SYSCALL_FUTEX ? current_target() : 0;
        activity = owner && is_gil_futex(owner, &call) ? ACTIVITY_GIL_WAIT : ACTIVITY_ASLEEP;
    }
    clock_notice_return(clock, now);
    if (tells_throttling && activity == ACTIVITY_RUNNABLE)
        activity = clock_join_queue(clock);
    if (copies_descriptors)
        clock->awaited_inode = awaited_inode(call.number, call.arguments[0], call.arguments[1]);
    clock_switch(clock, ACTIVITY_RUNNING, activity, now);
    if (settings.time_gil_waits)
        gil_wait_on_switch_out(clock, &call);
    copy_wait(context, clock, now);
    if (!clock->is_copied)
        tell_of_uncopied_wait(now);
}
