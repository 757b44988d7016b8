/* The sampler's entry points: the timer's tick, the lives of processes, and the scheduler. None of
 * them writes to a target, signals it or makes it wait. */
#include "cgroup_moves.h"
#include "exits.h"
#include "side_snapshots.h"
#include "spells.h"
#include "thread_clocks.h"
#include "throttling.h"
#include "timer_news.h"
#include "workers.h"

#define FIRST_REQUEST_PAUSE 1000000
#define REQUEST_DOUBLINGS 10
#define NON_PYTHON_REQUEST_PAUSE 250000000

static const struct target no_target;

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Python can appear in a process only by mapping code. A JIT does that all day, so it backs off.
 * Inlined, it would count towards the 512 bytes of stack that a tick has. */
static __noinline void request_probe(struct target *target, __u32 pid, __u64 now)
{
    struct task_struct *task = current_task();
    __u64 code_pages = BPF_CORE_READ(task, mm, exec_vm);
    if (!code_pages || code_pages == target->code_pages || now < target->quiet_until ||
        BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        return;
    __u32 doublings =
        target->probe_requests < REQUEST_DOUBLINGS ? target->probe_requests : REQUEST_DOUBLINGS;
    target->probe_requests++;
    target->code_pages = code_pages;
    target->quiet_until = now + ((__u64)FIRST_REQUEST_PAUSE << doublings);
    send_event(EVENT(RECORD_PROBE_REQUEST, pid), true);
}

static __always_inline void take_sample(void *context, struct cpu *cpu, struct workspace *workspace,
                                        __u32 weight)
{
    struct snapshot *snapshot = &workspace->walk.snapshot;
    snapshot->weight = weight;
    snapshot->in_kernel = (__s64)cpu_instruction_pointer(context) < 0;
    struct thread_clock *clock = settings.track_threads ? clock_of(snapshot->tid) : 0;
    if (clock) {
        clock_notice_return(clock, snapshot->time);
        /* A clock that was set while its thread ran may have started on the wrong activity. */
        clock_switch(clock, ACTIVITY_RUNNING, ACTIVITY_RUNNING, snapshot->time);
        snapshot->run_time = clock->spent[ACTIVITY_RUNNING];
    }
    if (!snapshot_finish(context, workspace, true)) {
        __sync_fetch_and_add(&counters.dropped_time, weight);
        return;
    }
    if (settings.time_gil_waits && clock && snapshot->flags & SNAPSHOT_HOLDS_GIL)
        gil_wait_end(clock);
    __u64 cost = pace_note_tick(&cpu->pace, snapshot->time, bpf_ktime_get_ns());
    __sync_fetch_and_add(&counters.snapshots, 1);
    __sync_fetch_and_add(&counters.snapshot_time, cost);
    __sync_fetch_and_add(&counters.sampled_time, weight);
}

static __always_inline void take_tick(void *context)
{
    __u32 pid = current_pid();
    struct target *target = bpf_map_lookup_elem(&targets, &pid);
    if (!target) {
        if (settings.follow_exits)
            tick_in_exit();
        return;
    }
    __u64 now = bpf_ktime_get_ns();
    if (!target->image || runtime_is_dormant(target))
        request_probe(target, pid, now);
    if (!target->image)
        return;
    bool is_sighting = shortest_stall && spell_on_tick(now);
    if (skips_samples && !is_sighting)
        return;
    struct cpu *cpu = own_cpu();
    __u32 weight = cpu ? pace_tick(&cpu->pace, now) : 0;
    if (!cpu || !weight)
        return;
    struct workspace *workspace = workspace_take(cpu);
    if (!workspace) {
        __sync_fetch_and_add(&counters.dropped_time, weight);
        return;
    }
    snapshot_begin(workspace, target, pid, now);
    if (is_sighting)
        workspace->walk.copy &= ~COPY_GIL_ONLY;
    take_sample(context, cpu, workspace, weight);
    if (is_sighting)
        spell_learn_state(workspace->walk.index);
    workspace_release(cpu);
}

SEC("perf_event")
int on_tick(void *context)
{
    if (tick_period(context) & timer_control.counted)
        take_tick(context);
    return tick_period(context) & TIMER_OPENER ? report_opener(tick_period(context)) : 0;
}

static __always_inline void watch_child(__u32 pid, __u32 parent, const struct target *like)
{
    bpf_map_update_elem(&targets, &pid, like, BPF_ANY);
    struct target *child = bpf_map_lookup_elem(&targets, &pid);
    if (!child) {
        __sync_fetch_and_add(&counters.unwatched, 1);
        return;
    }
    child->incarnation = bpf_ktime_get_ns();
    announce_birth(EVENT(RECORD_FORK, pid, parent, .image = like->image), pid,
                   settings.track_threads && like->image);
}

/* A child is a copy of its parent, so it can be sampled from its first instruction. */
SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    __u32 parent = current_pid();
    struct target *target = bpf_map_lookup_elem(&targets, &parent);
    if (!target && !settings.watch_all)
        return 0;
    struct task_struct *task = (struct task_struct *)context->args[1];
    __u32 pid = task_pid(task);
    if (pid == parent) {
        __u32 tid = task_tid(task);
        if (settings.track_threads && target && target->image)
            announce_birth(EVENT(RECORD_THREAD_BORN, pid, tid), tid, true);
    } else if (!target) {
        /* As when a process is sent into our PID namespace from outside. */
        watch_child(pid, parent, &no_target);
    } else if (settings.follow_children) {
        watch_child(pid, parent, target);
        if (shortest_stall)
            spell_on_fork((__u64)task);
    }
    if (pid != parent)
        report_birthplace(task, pid);
    if (target)
        report_offspring(target, task, pid, pid == parent || settings.follow_children);
    return 0;
}

/* A number for the current executable file; never 0. */
static __always_inline __u32 current_program(void)
{
    struct task_struct *task = current_task();
    struct inode *inode = BPF_CORE_READ(task, mm, exe_file, f_inode);
    __u64 place =
        (__u64)BPF_CORE_READ(inode, i_sb, s_dev) << 32 | BPF_CORE_READ(inode, i_generation);
    __u32 program = (place * GOLDEN_FACTOR + BPF_CORE_READ(inode, i_ino)) * GOLDEN_FACTOR >> 32;
    return program ? program : 1;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void)
{
    __u32 pid = current_pid();
    struct target *target = bpf_map_lookup_elem(&targets, &pid);
    if (!target)
        return 0;
    if (settings.track_threads)
        clock_stop(pid);
    if (shortest_stall)
        spell_on_exit();
    __u32 program = current_program();
    bool is_non_python = non_python_programs[program % NON_PYTHON_SLOTS] == program;
    target->image = 0;
    target->probe_requests = 0;
    target->code_pages = 0;
    target->quiet_until = is_non_python ? bpf_ktime_get_ns() + NON_PYTHON_REQUEST_PAUSE : 0;
    send_event(EVENT(RECORD_EXEC, pid, program, .value = last_thread_cpu_time()), !is_non_python);
    if (counts_programs)
        report_exec_names(pid);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void)
{
    __u32 pid = current_pid();
    struct target *target = bpf_map_lookup_elem(&targets, &pid);
    __u32 tid = current_tid();
    if (settings.track_threads)
        clock_stop(tid);
    if (shortest_stall)
        spell_on_exit();
    if (!target)
        return 0;
    struct task_struct *task = current_task();
    if (settings.track_threads && target->image)
        send_event(EVENT(RECORD_THREAD_DIED, pid, tid), false);
    __u32 image = target->image;
    if (BPF_CORE_READ(task, signal, live.counter) || bpf_map_delete_elem(&targets, &pid))
        return 0;
    report_death(pid, image);
    if (settings.follow_exits)
        note_exit(pid);
    send_event(EVENT(RECORD_EXIT, pid, timer_control.counted == TIMER_OWN,
                     .reaped_time = reaped_milliseconds(), .value = last_thread_cpu_time()),
               !settings.follow_children);
    return 0;
}

/* Loaded only for wall-clock profiles. */
SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *next = (struct task_struct *)context->args[2];
    struct thread_clock *coming = clock_of(task_tid(next));
    __u64 now = 0;
    if (coming && !(misses_returns && coming->is_copied)) {
        now = bpf_ktime_get_ns();
        if (tells_throttling && coming->queue)
            divide_wait((__u64)next, now);
        clock_switch_in(coming, next, now);
    }
    struct thread_clock *leaving = clock_of(current_tid());
    if (leaving)
        clock_switch_out(context, leaving, (bool)context->args[0], now ? now : bpf_ktime_get_ns());
    return 0;
}

/* Loaded only to time waits for the GIL. The current thread is the one that does the waking. */
SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
    struct thread_clock *waker = clock_of(current_tid());
    if (!waker || !waker->gil_wait)
        return 0;
    struct thread_clock *woken = clock_of(task_tid((struct task_struct *)context->args[0]));
    if (woken)
        gil_wait_on_waking(waker, woken);
    return 0;
}
