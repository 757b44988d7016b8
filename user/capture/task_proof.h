/* Reads one task of a process that runs on, and proves that it stood still meanwhile.
 * docs/architecture.md has the argument. */
#pragma once

#include "capture/task_source.h"
#include "cpython/subject.h"
#include "snapshot.h"

struct task_prover;

struct task_prover *task_prover_create(void);
void task_prover_destroy(struct task_prover *prover);

/* All of it must last until the next is given, and so for one job at most. */
struct proof_setting {
    const struct py_subject *subject;
    struct task_source *source;
    const uint64_t *states; /* array: the thread states of its interpreter */
    struct memory *memory;
    bool is_still; /* nothing needs a proof */
};

/* After the tasks were listed. */
void task_prover_begin(struct task_prover *prover, const struct proof_setting *setting);

enum task_verdict {
    TASK_PROVED,
    TASK_GONE,
    TASK_UNPROVED,
    TASK_UNREADABLE,
};

/* Tasks are cheapest in the order of their addresses. `task` is as for py_asyncio_read_task.
 * `*snapshot` lasts until the next call, and is as for `visit` in task_sweep.h. */
enum task_verdict task_prover_read(struct task_prover *prover, uint64_t address,
                                   struct py_task *task, const struct snapshot **snapshot);
