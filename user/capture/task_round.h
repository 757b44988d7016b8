/* One source's part in a sweep: which addresses to read, and what became of each. */
#pragma once

#include "base/map.h"
#include "capture/task_source.h"

/* Start with a zeroed struct and a source, which it then owns. */
struct task_round {
    struct task_source *source;
    uint64_t *states;     /* array: the interpreter's thread states, which the caller keeps fresh */
    uint64_t *queue;      /* array of addresses */
    size_t next;          /* in the queue */
    size_t urgent;        /* so many at its start */
    uint64_t *listed;     /* array, in order */
    uint64_t *unreadable; /* array, which the caller adds to */
    uint64_t *last_unreadable; /* array, in order */
    size_t rechecks;
    size_t extra_listings, calm_listings; /* in all, and since the last new address */
    struct map vacated; /* by address: the number of the last round that listed a task there */
    uint64_t number;
};

void task_round_deinit(struct task_round *round);
/* Lists the tasks, fills the queue, and adds what is lost to `*unreadable`. */
void task_round_begin(struct task_round *round, struct memory *memory, size_t *unreadable);
/* Fills the queue with those of a sorted array that the last listing had. */
void task_round_revisit(struct task_round *round, const uint64_t *addresses);
/* Whether the addresses up to `next` should be judged now, since their tasks may be short. */
bool task_round_is_urgent(const struct task_round *round);
/* At the end of the queue, fills it again with what was unreadable, or else counts that. */
bool task_round_goes_on(struct task_round *round, struct memory *memory, size_t *unreadable);
