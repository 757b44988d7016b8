/* The memory in which a snapshot is made.
 *
 * A workspace is large, and a virtual machine may have many times more possible CPUs than it will
 * ever get. So there is one for each CPU that is online at the start, and a CPU takes one at its
 * first snapshot and keeps it. CPUs that find none left borrow one of a few more, for one snapshot.
 */
#pragma once

#include "state.h"
#include "worker_note.h"

#define KNOWN_CODE_BITS 10
#define SPAN_SLOTS 256

/* A code object whose names have been sent (known_code.h). */
struct known_code {
    /* Of its process, its address and the code epoch; without an epoch, of its identity. One bit
     * is COPY_IS_SITE instead. */
    __u64 key;
    __u64 identity;
};

/* Offsets into a page. What begins in it may end in the next. */
struct extent {
    __u16 low, high;
};

/* What was copied of one page (spans.h). */
struct span {
    __u64 start;
    __u64 round; /* the copy is void in any other */
    __u32 at;    /* in the arena */
    __u16 size;
    __u16 reads;
    struct extent used;
    struct extent used_before; /* in the last walk that had the page */
};

/* The task of a Python thread (caller_search.h). */
struct known_caller {
    struct task_struct *task;
    __u64 born;
    __u32 tid;
    __u32 sent; /* the stamp of its last look that was still */
    __u64
        state; /* of that look: one that is made for a new thread has its maker's ident at first */
};

/* What a worker's tick keeps while the walk serves other threads (workers.h). */
struct caller_search {
    struct snapshot tick; /* the worker's own */
    __u64 salt;           /* of its process */
    __u64 next;           /* the state to try next */
    __u64 node;           /* in the kernel's list of threads, while a task is sought; else 0 */
    /* Of the thread in hand. */
    __u64 ident, key, wanted, whereabouts;
    __u32 stamp, has_new_code;
    struct known_caller caller;
    struct worker_note note;
};

enum loop {
    LOOP_CALLERS,
    LOOP_FRAMES,
    LOOP_SEARCH,
    LOOP_OBJECTS,
    LOOP_VARIABLES,
    LOOP_PROGRAM,
    LOOP_TASK,
    LOOP_STACK,
};

struct workspace {
    struct walk walk; /* first, so that one register serves for both */
    struct saved_registers registers;
    struct caller_search callers;
    struct span spans[SPAN_SLOTS][2];
    struct known_code known[1 << KNOWN_CODE_BITS][2];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct workspace));
} workspaces SEC(".maps");

/* Their indexes. Those to keep lie on top. */
struct {
    __uint(type, BPF_MAP_TYPE_STACK);
    __uint(max_entries, 1);
    __type(value, __u32);
} free_workspaces SEC(".maps");

static __always_inline struct workspace *workspace_of(struct walk *walk)
{
    return (struct workspace *)walk;
}

static __always_inline struct workspace *workspace_at(__u32 index)
{
    return bpf_map_lookup_elem(&workspaces, &index);
}

WALK_INLINE struct walk *walk_at(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    return workspace ? &workspace->walk : 0;
}

/* NULL when all are in use. */
static __always_inline struct workspace *workspace_take(struct cpu *cpu)
{
    if (!cpu->has_workspace && bpf_map_pop_elem(&free_workspaces, &cpu->workspace))
        return 0;
    cpu->has_workspace = true;
    struct workspace *workspace = workspace_at(cpu->workspace);
    if (workspace)
        workspace->walk.index = cpu->workspace;
    return workspace;
}

static __always_inline void workspace_release(struct cpu *cpu)
{
    if (cpu->workspace >= settings.kept_workspaces)
        cpu->has_workspace = bpf_map_push_elem(&free_workspaces, &cpu->workspace, 0) != 0;
}
