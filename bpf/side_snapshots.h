/* The snapshots that no tick takes: at a fork, at a signal, and at an exit.
 *
 * A program that walks a stack is dear to verify, so one serves all three tracepoints. It comes
 * before the tick's in the object, and the kernel checks both at once (user/capture/side_load.h).
 */
#pragma once

#include "child_programs.h"
#include "deaths.h"

#define LAST_SIGNAL 64
#define PF_EXITING 0x4

/* Indexes of workspaces. A tick can interrupt a fork or an exit, so they cannot share the CPU's. */
struct {
    __uint(type, BPF_MAP_TYPE_STACK);
    __uint(max_entries, 1);
    __type(value, __u32);
} side_workspaces SEC(".maps");

/* Has on_occasion, once that is loaded. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} side_program SEC(".maps");

/* The tracepoints differ in their number of arguments, so this may be past the last. */
static __always_inline __u64 argument_of(struct bpf_raw_tracepoint_args *context, __u32 index)
{
    __u64 argument;
    bpf_probe_read_kernel(&argument, sizeof(argument), (const __u64 *)context + index);
    return argument;
}

/* With a `child`, at its fork. Otherwise gives the address of the thread's name. */
static __always_inline __u64 take_side_snapshot(struct workspace *workspace, __u32 child,
                                                enum delivery delivery)
{
    struct walk *walk = &workspace->walk;
    if (child) {
        walk->snapshot.flags |= SNAPSHOT_AT_FORK;
        walk->snapshot.weight = child;
    } else {
        walk->snapshot.kind = RECORD_LAST_WORDS;
        walk->copy &= ~COPY_GIL_ONLY;
    }
    bool is_new = false;
    __u64 state = identify_thread(walk, &is_new);
    bool has_new_code = walk_is_wanted(walk) && copy_stacks(0, workspace, state);
    if (walk->snapshot.kind == RECORD_SNAPSHOT) {
        send_snapshot(walk, has_new_code, has_new_code || (is_new && settings.wake_for_threads));
        return 0;
    }
    __u64 name = copy_thread_name(walk);
    send_last_words(walk, has_new_code, delivery);
    return name;
}

/* A signal is delivered with interrupts off, so then the CPU's own workspace is free too. */
static __always_inline __u64 snapshot_aside(const struct target *target, __u32 child,
                                            enum delivery delivery, __u64 now)
{
    __u32 index;
    struct cpu *lender = 0;
    if (bpf_map_pop_elem(&side_workspaces, &index)) {
        lender = child || delivery == DELIVERY_EXIT ? 0 : own_cpu();
        if (!lender || !workspace_take(lender))
            return 0;
        index = lender->workspace;
    }
    struct workspace *workspace = workspace_at(index);
    __u64 name = 0;
    if (workspace) {
        workspace->walk.index = index;
        snapshot_begin(workspace, target, current_pid(), now);
        name = take_side_snapshot(workspace, child, delivery);
    }
    if (lender)
        workspace_release(lender);
    else
        bpf_map_push_elem(&side_workspaces, &index, 0);
    return name;
}

/* The first argument is a signal's number, or else a task. */
__noinline __u32 classify_occasion(__u64 first, __u64 third)
{
    if (!last_words_limit)
        return DELIVERY_NONE;
    if (first <= LAST_SIGNAL)
        return classify_delivery(first, third);
    return CURRENT_TASK(flags) & PF_EXITING ? classify_exit() : DELIVERY_NONE;
}

/* 0 unless this is the fork of a process whose start is to be copied. */
__noinline __u32 forked_child(__u64 first, __u64 second)
{
    if (!counts_programs || first <= LAST_SIGNAL || CURRENT_TASK(flags) & PF_EXITING ||
        !ring_has_room(SNAPSHOT_MAX_SIZE))
        return 0;
    __u32 pid = task_pid((struct task_struct *)second);
    return pid == current_pid() ? 0 : pid;
}

/* Runs at signal_deliver; at sched_process_exit, before on_exit; and at sched_process_fork, after
 * on_fork and before the child does. */
SEC("side_snapshots")
int on_occasion(struct bpf_raw_tracepoint_args *context)
{
    __u32 pid = current_pid();
    const struct target *target = bpf_map_lookup_elem(&targets, &pid);
    if (!target || !target->image)
        return 0;
    __u64 first = context->args[0], second = argument_of(context, 1);
    __u32 child = forked_child(first, second);
    enum delivery delivery = classify_occasion(first, argument_of(context, 2));
    if (!(child | delivery))
        return 0;
    __u64 now = bpf_ktime_get_ns();
    __u64 name =
        is_worth_a_snapshot(delivery, pid) ? snapshot_aside(target, child, delivery, now) : 0;
    if (delivery)
        report_delivery(delivery, first <= LAST_SIGNAL ? first : 0, second, now, name);
    return 0;
}

/* What is attached in its stead. It keeps that order among the hooks, however late the other is
 * loaded. The kernel lets no program nest in itself, so there is one for all three. */
SEC("raw_tp")
int to_side(void *context)
{
    bpf_tail_call(context, &side_program, 0);
    return 0;
}
