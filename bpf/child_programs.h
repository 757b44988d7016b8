/* What is needed to count a child program: its name. side_snapshots.h copies the stack that
 * started it. */
#pragma once

#include "exec_names.h"
#include "state.h"

const volatile bool counts_programs = false;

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
