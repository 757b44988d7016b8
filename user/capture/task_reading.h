/* One pass of a source's reader over one task, through a set of pages. */
#pragma once

#include "capture/task_source.h"
#include "cpython/walker.h"
#include "proc/page_cache.h"
#include "proc/page_set.h"

/* Start with task_reading_init. */
struct task_reading {
    const struct py_subject *subject;
    struct task_source *source;
    struct memory *live;
    struct page_set pages;

    enum py_task_outcome outcome;
    struct py_task task;
    struct task_witness witness;
    bool is_entered;           /* its Context was, in these pages */
    struct snapshot *snapshot; /* or NULL, if it was not taken yet */

    struct py_walker *walker;
    struct page_cache *fixed_pages;
    struct memory *fixed;
    struct memory pages_or_fixed;
};

void task_reading_init(struct task_reading *reading);
void task_reading_deinit(struct task_reading *reading);
/* The arguments must last until the next are given. */
void task_reading_aim(struct task_reading *reading, const struct py_subject *subject,
                      struct task_source *source, struct memory *live);

/* Reads all that needs a proof. A brief pass leaves out variables, and the tasks that it awaits. */
void task_reading_pass(struct task_reading *reading, uint64_t address, bool is_brief,
                       bool keeps_digest);
/* Of the last pass, from the same pages. NULL for a running task that has no frames. */
const struct snapshot *task_reading_snapshot(struct task_reading *reading);

static inline bool task_reading_is_running(const struct task_reading *reading)
{
    return reading->outcome == PY_TASK_READ && reading->task.is_running;
}

static inline bool task_reading_is_suspended(const struct task_reading *reading)
{
    return reading->outcome == PY_TASK_READ && !reading->task.is_running;
}
