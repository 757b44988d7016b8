/* How a thread stood when its snapshot was taken, and the proof that it still does. */
#pragma once

#include "proc/thread.h"

struct sighting {
    struct system_call call;   /* NO_SYSCALL unless it slept in one */
    struct frame_copy *frames; /* array: the snapshot's, the innermost first */
    bool has_counts;           /* it slept, and these are from before its snapshot */
    struct thread_counts counts;
    pid_t gil_holder;    /* it was seen to wait for this thread's GIL, after that one's sighting */
    bool is_plain_sleep; /* it is known that no signal or tracer had stopped it */
    uint64_t stack_pointer; /* only in a core */
};

/* Leaves it without counts. */
void sighting_note(struct sighting *sighting, const struct snapshot *snapshot);
struct sighting sighting_copy(const struct sighting *sighting);
void sighting_deinit(struct sighting *sighting);
/* Whether the thread has not run since. This reads no memory of the process. */
bool sighting_holds(const struct sighting *sighting, pid_t pid, pid_t tid);
