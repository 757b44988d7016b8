/* What the formats that show threads over time share. */
#pragma once

#include "formats/format.h"

struct timeline_thread {
    uint32_t pid;
    uint32_t tid;
    uint64_t ident;
    const char *name; /* the last that it had; may be empty */
    bool is_of_tasks; /* it is no thread, but all the suspended tasks of the process */
};

struct timeline {
    const struct profile *profile;
    struct timeline_thread *threads; /* array, of those that have samples */
    uint32_t *threads_of_origins[2]; /* by is_of_tasks */
    bool *stacks_of_tasks;
    /* Frames that look the same, such as two addresses in one native line, share a number. */
    frame_id *frames; /* array, by number: only those that samples use */
    uint32_t *numbers_of_frames;
};

void timeline_init(struct timeline *timeline, const struct profile *profile);
void timeline_deinit(struct timeline *timeline);

/* An index into `threads`. */
static inline uint32_t timeline_thread_of(const struct timeline *timeline,
                                          const struct sample *sample)
{
    return timeline->threads_of_origins[timeline->stacks_of_tasks[sample->stack]][sample->origin];
}

/* The source file, or else the binary. */
const char *frame_path(const struct profile *profile, const struct frame *frame);
