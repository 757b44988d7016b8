/* Copies memory in one vectored call together with context_ver, which a thread raises whenever it
 * enters or leaves a Context or switches greenlets. */
#pragma once

#include "capture/task_source.h"
#include "proc/page_set.h"

/* Start with a zeroed struct, and set the first three. Only for live memory, inside a job. */
struct task_probes {
    struct memory *memory;
    const uint64_t *states;   /* array: the threads that may run a task for which none is named */
    uint16_t context_version; /* the offset in each */
    struct iovec *to, *from;  /* arrays */
    uint64_t *words;          /* array: the counters and flags, as they were read */
    size_t *flags;            /* array: where those are in it */
};

void task_probes_deinit(struct task_probes *probes);

/* Reads a range, unless `to` is NULL, and then the counter of a thread, or with 0 the sum of all.
 */
bool task_probes_count(struct task_probes *probes, uint64_t thread_state, const struct iovec *to,
                       uint64_t address, uint64_t *count);

struct probed_copy {
    bool has_not_run; /* the witness's task took no step during the copy */
    bool is_still;    /* the counter stayed at `count` */
    uint64_t count;
};

/* Fills a planned set. False when some of it is unreadable. */
bool task_probes_copy(struct task_probes *probes, const struct task_witness *witness,
                      struct page_set *set, struct probed_copy *copy);
