/* Says when one thread last ran. It finds the thread as the kernel does, in the tree of ids of the
 * caller's PID namespace: a task iterator would visit every task of the host before Linux 6.1. It
 * holds no lock, so the caller checks the counts against ones that it knows. */
#include "last_run.h"

#include "current_task.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Ids have 22 bits, and a node takes at least 4. */
#define TREE_DEPTH_MOST 6
#define ENTRY_TAG_MASK 3
#define ENTRY_IS_NODE 2
#define FIRST_FAIR_PRIORITY 100

struct last_run answer;

static __always_inline void *read_pointer(const void *address)
{
    void *pointer = NULL;
    bpf_probe_read_kernel(&pointer, sizeof(pointer), address);
    return pointer;
}

static __always_inline struct pid_namespace *own_namespace(void)
{
    struct task_struct *self = current_task();
    struct pid *pid = BPF_CORE_READ(self, thread_pid);
    struct upid *innermost = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
                             (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(innermost, ns);
}

static __always_inline struct task_struct *find_task(__u32 tid)
{
    struct pid_namespace *namespace = own_namespace();
    void *entry = BPF_CORE_READ(namespace, idr.idr_rt.xa_head);
    __u64 slots = bpf_core_field_size(struct xa_node, slots) / sizeof(void *);
    for (int i = 0; i < TREE_DEPTH_MOST && ((__u64)entry & ENTRY_TAG_MASK) == ENTRY_IS_NODE; i++) {
        struct xa_node *node = entry - ENTRY_IS_NODE;
        __u64 slot = (tid >> BPF_CORE_READ(node, shift)) & (slots - 1);
        entry = read_pointer((void *)node + bpf_core_field_offset(struct xa_node, slots) +
                             slot * sizeof(void *));
    }
    void *link = read_pointer(entry + bpf_core_field_offset(struct pid, tasks));
    return link ? link - bpf_core_field_offset(struct task_struct, pid_links) : NULL;
}

static __always_inline __u32 task_state(struct task_struct *task)
{
    if (!bpf_core_field_exists(task->__state))
        return BPF_CORE_READ((struct task_struct___old *)task, state);
    return BPF_CORE_READ(task, __state);
}

SEC("raw_tp")
int find_last_run(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = find_task(context->args[0]);
    if (!task)
        return false;
    __u64 arrival = BPF_CORE_READ(task, sched_info.last_arrival);
    __u64 run_before = BPF_CORE_READ(task, se.prev_sum_exec_runtime);
    answer.asked_at = bpf_ktime_get_ns();
    answer.state = task_state(task);
    answer.run_time = BPF_CORE_READ(task, se.sum_exec_runtime);
    answer.arrivals = BPF_CORE_READ(task, sched_info.pcount);
    bool is_fair = BPF_CORE_READ(task, prio) >= FIRST_FAIR_PRIORITY;
    answer.end = is_fair ? arrival + answer.run_time - run_before : 0;
    return true;
}
