/* The tasks and greenlets of one process in a dump. They are swept first, and given to their
 * threads once those have been read. */
#pragma once

#include "capture/task_sweep.h"
#include "dump/running_tasks.h"
#include "unwind/unwinder.h"

/* Its owner fills in the first seven, and zeroes the rest. */
struct task_search {
    struct dump *dump;
    struct dump_process *shown;
    struct unwinder *unwinder;
    struct process *process;
    struct py_subject subject; /* of any of its threads */
    enum sampler_choice choice;
    bool allow_unsafe_kernel;

    struct task_sweeper *sweeper;    /* NULL unless there was a sweep */
    struct task_sighting *sightings; /* array, in step with the tasks */
    struct map runs;                 /* thread state -> struct thread_run */
    struct interner keys;            /* of chains */
    uint32_t *chains;                /* array: the dump's index for each key */
    uint64_t *key;                   /* array; only for its room */
};

void task_search_deinit(struct task_search *search);

/* Finds out only whether there are any. */
void task_search_glance(const struct task_search *search);
void task_search_sweep(struct task_search *search);
/* The next two do nothing without a sweep. This is for the trace that a thread is shown by. */
void task_search_note_thread(struct task_search *search, uint64_t state, const struct trace *trace);
void task_search_finish(struct task_search *search);
