/* The variables of a thread in a dump. A value is given only if it is proved to be of the same
 * moment as the frames. */
#pragma once

#include "dump/dump.h"
#include "unwind/unwinder.h"

/* What one look at a thread leaves for the next. Start with a zeroed struct. */
struct variables_search {
    uint64_t *wanted; /* array: the blocks that a tick should copy */
    unsigned looks;
    bool goes_on; /* another look may prove more */
};

struct variables_request {
    struct process *process;
    const struct snapshot *snapshot;
    size_t budget;
    bool is_core;
    bool omits_attributes;
};

/* `frames` is in step with the trace's. */
void variables_add(struct dump_frame *frames, const struct trace *trace,
                   const struct variables_request *request, struct variables_search *search);
/* Those that a task's snapshot brought along: an array in step with the trace's frames. */
struct py_local **variables_of_task(const struct trace *trace, const struct snapshot *snapshot);
