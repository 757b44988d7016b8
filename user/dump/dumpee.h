/* What is known of one process while it is being dumped. */
#pragma once

#include "base/array.h"
#include "dump/dump.h"
#include "dump/sighting.h"
#include "dump/task_search.h"
#include "dump/variables.h"

/* A thread without Python that the dump does not show, but which may hold or want a lock. */
struct unlisted_thread {
    struct dump_thread thread;
    struct sighting sighting;
};

struct dumpee {
    struct process *process;
    struct py_thread *states;          /* array, in step with `threads` */
    struct dump_thread *threads;       /* the dump's own array */
    struct variables_search *searches; /* array, in step too */
    struct sighting *sightings;        /* array, likewise */
    struct unlisted_thread *unlisted;  /* array, in step with the rest of `states` */
    struct task_search tasks;
};

/* These two take any index into the states, until dumper_finish takes threads out. */
static inline struct dump_thread *dumpee_thread(const struct dumpee *dumpee, size_t index)
{
    size_t listed = array_length(dumpee->threads);
    return index < listed ? &dumpee->threads[index] : &dumpee->unlisted[index - listed].thread;
}

static inline struct sighting *dumpee_sighting(const struct dumpee *dumpee, size_t index)
{
    size_t listed = array_length(dumpee->threads);
    return index < listed ? &dumpee->sightings[index] : &dumpee->unlisted[index - listed].sighting;
}

/* A snapshot without frames does not tell. */
static inline bool dumpee_may_hold_gil(const struct dumpee *dumpee, size_t index)
{
    const struct dump_thread *thread = dumpee_thread(dumpee, index);
    return thread->owns_gil || (thread->state && !dumpee_sighting(dumpee, index)->frames);
}
