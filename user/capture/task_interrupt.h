/* Copies pages while the thread of a loop is interrupted, and so between two of its instructions.
 */
#pragma once

#include "cpython/subject.h"
#include "cpython/threads.h"
#include "proc/page_set.h"

/* Start with a zeroed struct. It is for one process. */
struct task_interrupter {
    struct py_os_thread *os_threads; /* array */
    struct py_thread *threads;       /* array */
    int32_t tid_hint;
    bool has_threads;    /* as they are in this sweep: the caller clears it */
    uint64_t last_state; /* whose thread was found on `cpu` a moment ago: likewise */
    int cpu;
};

void task_interrupter_deinit(struct task_interrupter *interrupter);

struct interrupt_request {
    const struct py_subject *subject;
    struct memory *memory;
    uint64_t thread_state;
    bool allow_unsafe_kernel;
};

/* Fills a planned set. False without BPF, for too many pages, or if the thread is on no CPU. */
bool task_interrupter_copy(struct task_interrupter *interrupter,
                           const struct interrupt_request *request, struct page_set *set);
