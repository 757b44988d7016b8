/* The asyncio task that a snapshot names (walk_task.h), if its frames bear that out. */
#pragma once

#include "unwind/trace.h"

/* What a running_task points into. Starts zeroed. */
struct task_texts {
    char *name, *coroutine;
};

void task_texts_deinit(struct task_texts *texts);
/* Replaces what `texts` held. */
struct running_task running_task_find(const struct snapshot *snapshot, const struct py_stack *stack,
                                      struct task_texts *texts);
/* Tells snapshots with equal frames apart if their tasks may have different labels. */
uint64_t running_task_hash(const struct snapshot *snapshot);
