/* Reads tasks of a process that runs on, and proves that each stood still meanwhile.
 * docs/architecture.md has the argument. */
#pragma once

#include "capture/task_source.h"
#include "cpython/subject.h"
#include "snapshot.h"

/* For one process. */
struct task_prover;

struct task_prover *task_prover_create(void);
void task_prover_destroy(struct task_prover *prover);

enum task_verdict {
    TASK_PROVED,
    TASK_GONE,
    TASK_UNPROVED,
    TASK_UNREADABLE,
};

/* All of it must last until the next is given, and so for one job at most. */
struct proof_setting {
    const struct py_subject *subject;
    struct task_source *source;
    const uint64_t *states; /* array: the thread states of its interpreter */
    struct memory *memory;
    bool is_still; /* nothing needs a proof */
    bool may_interrupt, allow_unsafe_kernel;
    /* Called once for each address. Only `task->address` is of use unless it was proved. The callee
     * may swap the task for another. The snapshot is as for `visit` in task_sweep.h. */
    void (*judged)(void *context, enum task_verdict verdict, struct py_task *task,
                   const struct snapshot *snapshot);
    void *context;
};

/* After the tasks were listed. */
void task_prover_begin(struct task_prover *prover, const struct proof_setting *setting);
/* Tasks are cheapest in the order of their addresses. Some are judged only by a later call. */
void task_prover_add(struct task_prover *prover, uint64_t address);
/* Judges all that are left. */
void task_prover_flush(struct task_prover *prover);
