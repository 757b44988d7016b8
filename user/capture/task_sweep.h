/* Takes a snapshot of each task of a process that runs on, under a proof that the task stood still.
 */
#pragma once

#include "capture/choice.h"
#include "cpython/subject.h"
#include "cpython/task.h"
#include "snapshot.h"

/* Remembers, for one process, where its tasks are to be found. */
struct task_sweeper;

struct task_sweeper *task_sweeper_create(void);
void task_sweeper_destroy(struct task_sweeper *sweeper);
DEFINE_CLEANUP(struct task_sweeper, task_sweeper_destroy)

struct sweep_request {
    struct py_subject subject; /* what concerns one thread is ignored */
    struct memory *memory;
    bool is_still; /* a core, which needs no proof */
    bool greenlets;
    const struct mapping *core_mappings; /* array: where to search a core for those; else NULL */
    const uint64_t *only; /* NULL, or an array: read just these of the last sweep's, again */
    /* Called on the caller's thread, for each task that was proved. Both last until it returns. A
     * running task's snapshot names its root frame and proves no more; it is NULL without one. */
    void (*visit)(void *context, const struct py_task *task, const struct snapshot *snapshot);
    void *context;
    /* Where they allow BPF, a loop that is too busy for any other proof is interrupted. */
    enum sampler_choice choice;
    bool allow_unsafe_kernel;
};

struct sweep_totals {
    size_t proved;
    size_t unproved;   /* they kept moving */
    size_t unreadable; /* they, or their place in a list, made no sense */
    uint64_t cpu_time; /* that the sweep took, on every thread and with the visits */
};

/* Fails when there are tasks of a layout that is not known; any others are still visited. It also
 * fails, with ETIMEDOUT, when the process is set aside. */
bool task_sweeper_sweep(struct task_sweeper *sweeper, const struct sweep_request *request,
                        struct sweep_totals *totals, struct error *err);

/* A thread's context_ver now, to compare with a task's `step` after a sweep. 0 when unknown. */
uint64_t task_sweeper_step(const struct task_sweeper *sweeper, struct memory *memory,
                           uint64_t thread_state);

struct task_presence {
    bool has_tasks;
    bool has_greenlets;
};

/* Takes a few reads, however many there are. */
struct task_presence task_sweeper_glance(struct task_sweeper *sweeper,
                                         const struct sweep_request *request);
