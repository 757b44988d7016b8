/* A running task's frames are its thread's. But the thread is read later than the task, and may by
 * then run another that has the same addresses. */
#pragma once

#include "dump/task_links.h"

/* What a thread ran in the snapshot that it is shown by. */
struct thread_run {
    const struct dump_thread *thread; /* NULL if it is not shown */
    uint64_t step;                    /* read after the snapshot */
    /* The asyncio task, if the snapshot itself has one. */
    uint64_t task;
    const char *name;
    uint64_t root; /* the address of its outermost frame; 0 when that is not on the stack */
};

/* Shows as running, with their frames, the tasks that are proved to have been. `sightings` is an
 * array in step with the tasks, and both may grow. `runs` maps thread states to the struct above.
 */
void running_tasks_fill(struct dump *dump, struct dump_process *process,
                        struct task_sighting **sightings, const struct map *runs);
