/* Follows a process from its exit until it is reaped. Freeing a large heap can take seconds, and
 * only afterwards is the kernel's count of its CPU time complete. */
#pragma once

#include "state.h"

#define EXIT_SLOTS 1024

/* Checked before every use, so processes may share a slot and nothing needs removing. */
struct exit {
    __u64 signal; /* the address of what its threads share */
    __u32 host_pid;
    __u32 pid;
};

static struct exit exits[EXIT_SLOTS];

static __always_inline struct exit *exit_slot(__u32 host_pid)
{
    __u64 index = host_pid;
    PIN_VALUE(index);
    return &exits[index & (EXIT_SLOTS - 1)];
}

/* Of the process, if its other threads have been released. It lags by up to a scheduler tick. */
static __always_inline __u64 last_thread_cpu_time(void)
{
    struct task_struct *task = current_task();
    return BPF_CORE_READ(task, signal, sum_sched_runtime) +
           BPF_CORE_READ(task, se.sum_exec_runtime);
}

static __always_inline __u32 reaped_milliseconds(void)
{
    struct signal_struct *signal = CURRENT_TASK(signal);
    return (BPF_CORE_READ(signal, cutime) + BPF_CORE_READ(signal, cstime)) / 1000000;
}

static __always_inline void note_exit(__u32 pid)
{
    __u32 host_pid = bpf_get_current_pid_tgid() >> 32;
    *exit_slot(host_pid) = (struct exit){(__u64)CURRENT_TASK(signal), host_pid, pid};
}

static __always_inline struct exit *exit_of(struct task_struct *task, __u32 host_pid)
{
    struct exit *exit = exit_slot(host_pid);
    bool is_same = exit->host_pid == host_pid && exit->signal == (__u64)BPF_CORE_READ(task, signal);
    return host_pid && is_same ? exit : 0;
}

static __noinline void tick_in_exit(void)
{
    const struct exit *exit = exit_of(current_task(), bpf_get_current_pid_tgid() >> 32);
    if (!exit)
        return;
    struct process_event tick = {RECORD_EXIT_TICK, exit->pid, .time = bpf_ktime_get_ns(),
                                 .value = tick_interval};
    ring_offer(&tick, sizeof(tick));
}

/* The main thread is released last, so the sum has every thread. */
SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct exit *exit = exit_of(task, BPF_CORE_READ(task, pid));
    if (!exit)
        return 0;
    exit->host_pid = 0;
    struct process_event reaped = {RECORD_REAPED, exit->pid, .time = bpf_ktime_get_ns(),
                                   .value = BPF_CORE_READ(task, signal, sum_sched_runtime)};
    ring_offer(&reaped, sizeof(reaped));
    return 0;
}
