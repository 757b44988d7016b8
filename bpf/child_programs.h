/* What is needed to count a child program: its name, and the stack that started it. */
#pragma once

#include "exec_names.h"
#include "snapshot_current.h"

const volatile bool counts_programs = false;

/* Indexes of workspaces. A tick can interrupt a fork, so the two cannot share the CPU's. */
struct {
    __uint(type, BPF_MAP_TYPE_STACK);
    __uint(max_entries, 1);
    __type(value, __u32);
} fork_workspaces SEC(".maps");

/* The kernel has just put the file's name after the environment. */
static __always_inline void report_exec_names(__u32 pid)
{
    struct exec_names *names =
        ring_has_room(sizeof(*names)) ? bpf_ringbuf_reserve(&ring, sizeof(*names), 0) : 0;
    if (!names)
        return;
    struct task_struct *task = current_task();
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    names->event = (struct process_event){RECORD_EXEC_NAMES, pid, .time = bpf_ktime_get_ns()};
    bpf_get_current_comm(names->comm, THREAD_NAME_SIZE);
    bpf_probe_read_user_str(names->file, EXEC_PATH_SIZE, (void *)BPF_CORE_READ(memory, env_end));
    bpf_probe_read_user_str(names->first_argument, EXEC_PATH_SIZE,
                            (void *)BPF_CORE_READ(memory, arg_start));
    bpf_ringbuf_submit(names, BPF_RB_NO_WAKEUP);
}

/* Runs at sched_process_fork, after on_fork and before the child does. It comes before the tick's
 * program in the object, so that the kernel checks both at once (user/capture/side_load.h). */
SEC("fork_stacks")
int on_start(struct bpf_raw_tracepoint_args *context)
{
    __u32 parent = current_pid(), pid = task_pid((struct task_struct *)context->args[1]), index;
    const struct target *target = bpf_map_lookup_elem(&targets, &parent);
    if (!target || !target->image || pid == parent || bpf_map_pop_elem(&fork_workspaces, &index))
        return 0;
    struct workspace *workspace = workspace_at(index);
    if (workspace) {
        workspace->walk.index = index;
        snapshot_begin(workspace, target, parent, bpf_ktime_get_ns());
        workspace->walk.snapshot.flags |= SNAPSHOT_AT_FORK;
        workspace->walk.snapshot.weight = pid;
        snapshot_finish(0, workspace, false);
    }
    bpf_map_push_elem(&fork_workspaces, &index, 0);
    return 0;
}
