/* One exact snapshot of a thread that is on a CPU, without the time that the sampler takes to load.
 *
 * A walk over the live process shows which pages its stack is in. A small BPF program interrupts
 * the thread and copies those, and the walk is made again over the copy. If it keeps to the copy,
 * all that it read is of one instant; if not, the list grows. A stack that keeps moving to other
 * pages is left to the sampler, and so is everything before Linux 5.15.
 */
#pragma once

#include "capture/reader.h"

/* Start with a zeroed struct. The program is loaded when it is first needed. */
struct instant {
    bool allow_unsafe_kernel;
    bool is_for_pages; /* alone: it then takes no snapshot */
    bool is_unavailable;
    struct instant_bpf *skeleton;
    struct instant_copy *copy;
    struct py_walker *walker;
};

void instant_deinit(struct instant *instant);

/* False when it cannot be had. */
bool instant_load(struct instant *instant);
/* Names the thread, and empties the list of pages. */
bool instant_aim(struct instant *instant, pid_t tid, pid_t inner_tid);
/* The CPU that a thread is on, or -1. No other is to be interrupted. */
int instant_cpu_of(pid_t pid, pid_t tid);
/* Copies the listed pages, if the thread is still there. */
bool instant_interrupt(const struct instant *instant, int cpu);

/* Frames only: NULL if the subject asks for more, or cannot be had in this way. `inner_tid` is its
 * id in its own PID namespace. The snapshot lasts until the next. */
struct snapshot *instant_take(struct instant *instant, const struct py_subject *subject,
                              pid_t inner_tid, struct memory *live);
