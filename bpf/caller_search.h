/* At a native thread's tick, goes through the Python threads and finds those that need a look. */
#pragma once

#include "walk_state.h"
#include "workspace.h"

#define KNOWN_CALLERS 4096

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, KNOWN_CALLERS);
    __type(key, __u64); /* of the process and the thread's ident */
    __type(value, struct known_caller);
} known_callers SEC(".maps");

struct task_counts {
    __u64 voluntary, involuntary, born;
};

/* The three are neighbours unless the kernel shuffles its structs, and a read is dear. */
static __always_inline void read_counts(struct task_struct *task, struct task_counts *counts)
{
    __u32 first = bpf_core_field_offset(task->nvcsw);
    if (bpf_core_field_offset(task->nivcsw) == first + 8 &&
        bpf_core_field_offset(task->start_time) == first + 16)
        bpf_probe_read_kernel(counts, sizeof(*counts), (const char *)task + first);
    else
        *counts = (struct task_counts){BPF_CORE_READ(task, nvcsw), BPF_CORE_READ(task, nivcsw),
                                       BPF_CORE_READ(task, start_time)};
}

/* Of the caller in hand. An odd one recurs only if its task has not run in between: a switch is
 * counted before the task is off the CPU. Nothing holds the task, so its memory may have gone to
 * another, which gives LOOK_MOVED. */
__noinline int caller_stamp(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return LOOK_MOVED;
    const struct caller_search *search = &workspace->callers;
    struct task_struct *task = search->caller.task;
    bool is_running = bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ(task, on_cpu) & 1;
    struct task_counts counts;
    read_counts(task, &counts);
    if (counts.born != search->caller.born)
        return LOOK_MOVED;
    __u32 switches = counts.voluntary + counts.involuntary;
    return is_running ? LOOK_RUNNING : (switches + (search->tick.time >> RENEWAL_BITS)) << 1 | 1;
}

static __always_inline void list_caller(struct caller_search *search, __u32 stamp)
{
    __u64 count = search->note.count++;
    search->note.callers[count % CALLERS_MOST] = (struct listed_caller){search->caller.tid, stamp};
}

static __always_inline __u64 thread_list(void)
{
    return (__u64)BPF_CORE_READ(current_task(), signal) +
           bpf_core_field_offset(struct signal_struct, thread_head);
}

/* Tries one of the process's tasks. False when none is the thread. */
static __always_inline bool seek_task(struct caller_search *search)
{
    bpf_probe_read_kernel(&search->node, sizeof(search->node), (const void *)search->node);
    if (!search->node || search->node == thread_list())
        return false;
    struct task_struct *task =
        (struct task_struct *)(search->node -
                               bpf_core_field_offset(struct task_struct, thread_node));
    if (cpu_saved_thread_pointer(task) - search->ident > THREAD_RECORD_MOST ||
        !BPF_CORE_READ(task, mm))
        return true;
    search->caller.task = task;
    search->caller.born = BPF_CORE_READ(task, start_time);
    search->caller.tid = task_tid(task);
    search->caller.sent = LOOK_RUNNING;
    search->node = 0;
    return !bpf_map_update_elem(&known_callers, &search->key, &search->caller, BPF_ANY);
}

/* Of the state in `thread`. Gives its stamp, or LOOK_MOVED when its task is not known. */
static __always_inline __u32 recall_caller(struct walk *walk, struct caller_search *search)
{
    search->ident = THREAD_WORD(walk, thread_id);
    search->key = search->salt ^ search->ident;
    const struct known_caller *known = bpf_map_lookup_elem(&known_callers, &search->key);
    if (!known)
        return LOOK_MOVED;
    search->caller = *known;
    return caller_stamp(walk->index);
}

/* False at a thread that needs a look, whose state is then `wanted`, and when the search is over.
 */
__noinline int search_callers(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return false;
    struct walk *walk = &workspace->walk;
    struct caller_search *search = &workspace->callers;
    if (search->node)
        return seek_task(search);
    __u64 state = search->next;
    search->note.is_complete = !state;
    if (!state || search->note.count >= CALLERS_MOST || !walk_read_state(walk, state))
        return false;
    __u64 next = THREAD_WORD(walk, thread_next);
    __u32 stamp = search->stamp = recall_caller(walk, search);
    if (look_is_still(stamp) && stamp == search->caller.sent && state == search->caller.state) {
        list_caller(search, stamp);
    } else if (walk_locate_frames(walk)) {
        /* A task that has ended has no `mm`, and its thread's ident may have gone to a new one. */
        struct task_struct *task = search->caller.task;
        if (stamp == LOOK_MOVED || !BPF_CORE_READ(task, mm)) {
            search->node = thread_list();
            return true;
        }
        search->wanted = state;
    }
    search->next = next;
    return !search->wanted;
}
