/* Fills a dump from traces, whichever way their snapshots were taken. */
#pragma once

#include "base/array.h"
#include "dump/dump.h"
#include "dump/sighting.h"
#include "dump/task_search.h"
#include "dump/variables.h"
#include "proc/descriptor.h"
#include "unwind/unwinder.h"

/* A thread without Python that the dump does not show, but which may hold or want a lock. */
struct unlisted_thread {
    struct dump_thread thread;
    struct sighting sighting;
};

/* A process that is being dumped. */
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

struct dumper {
    struct dump *dump;
    const struct dump_request *request;
    struct unwinder *unwinder;
    struct dumpee *dumpees; /* array, in step with the dump's processes */
    struct descriptors descriptors;
};

void dumper_init(struct dumper *dumper, struct dump *dump, const struct dump_request *request);
void dumper_deinit(struct dumper *dumper);

/* Adds a process, with a thread for each of `states` but no frames yet. `states` and `whole` are as
 * from threads_list_states, and the array is taken over. `header` has what only the caller knows.
 * False when no state is Python's. */
bool dumper_add(struct dumper *dumper, struct process *process, struct py_thread *states,
                bool whole, const struct dump_process *header, struct error *err);
/* What snapshots must hold: enum copy_flags. */
uint32_t dumper_copy_flags(const struct dumper *dumper);
struct py_subject dumper_subject(const struct dumper *dumper, const struct dumpee *dumpee,
                                 size_t thread);
/* As the request asks, for every process that was added. Comes before any thread is filled in. */
void dumper_find_tasks(struct dumper *dumper);
/* Fills in one thread. False when the snapshot is torn: try another. Where its search for
 * variables goes on, a later snapshot may replace this one. */
bool dumper_fill(struct dumper *dumper, struct dumpee *dumpee, size_t thread,
                 const struct snapshot *snapshot);
/* Takes out the threads that turned out not to be any. */
void dumper_finish(struct dumper *dumper);
