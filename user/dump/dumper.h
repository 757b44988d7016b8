/* Fills a dump from traces, whichever way their snapshots were taken. */
#pragma once

#include "dump/dumpee.h"
#include "proc/descriptor.h"
#include "unwind/unwinder.h"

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
