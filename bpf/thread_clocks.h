/* Keeps each watched thread's clock, at context switches. */
#pragma once

#include "gil_waits.h"
#include "snapshot_current.h"

/* tid -> index into `clocks`. Userspace adds and removes them. */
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

static __always_inline struct thread_clock *clock_of(__u32 tid)
{
    __u32 *slot = bpf_map_lookup_elem(&clock_slots, &tid);
    return slot ? bpf_map_lookup_elem(&clocks, slot) : 0;
}

static __always_inline void clock_switch(struct thread_clock *clock, __u32 from, __u32 to,
                                         __u64 now)
{
    __u64 stay = now > clock->since ? now - clock->since : 0;
    clock->spent[from & (ACTIVITY_COUNT - 1)] += stay;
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
    clock_switch(clock, ACTIVITY_RUNNING, activity, now);
    if (settings.time_gil_waits)
        gil_wait_on_switch_out(clock, &call);

    /* Userspace reads a thread that stays off the CPU. It asks here for those too quick to catch.
     */
    const struct target *target = clock->wanted & 1 << activity ? current_target() : 0;
    if (!target || !target->image)
        return;
    clock->wanted &= ~(1 << activity);
    struct workspace *workspace = snapshot_begin(target, current_pid(), now);
    if (!workspace)
        return;
    workspace->walk.snapshot.activity = activity;
    snapshot_finish(context, workspace);
}
