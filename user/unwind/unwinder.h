/* Turns a snapshot into a trace, however it was taken and whichever command wants it. */
#pragma once

#include "profile/profile.h"
#include "targets/process.h"
#include "unwind/label_failures.h"
#include "unwind/libraries.h"
#include "unwind/options.h"
#include "unwind/trace.h"

struct unwinder;

struct unwinder *unwinder_create(const struct unwind_options *options);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder, unwinder_destroy)

/* Where frames are interned from now on. */
void unwinder_use_tables(struct unwinder *unwinder, struct profile *tables);
/* Must succeed before BPF takes a snapshot, and is best called before processes are found. */
bool unwinder_expect_ticks(struct unwinder *unwinder, struct error *err);
/* Likewise for each process, as soon as it is found. */
void unwinder_expect_process(struct unwinder *unwinder, struct process *process);
/* What snapshots must hold: enum copy_flags. */
uint32_t unwinder_copy_flags(const struct unwinder *unwinder);
/* And what they must run, or NULL. */
const struct copy_program *unwinder_program(const struct unwinder *unwinder);
/* As labeller_explain. */
void unwinder_explain_labels(struct unwinder *unwinder, enum explanation when);
/* The trace points into the snapshot, and lasts until the unwinder is next called. */
const struct trace *unwinder_trace(struct unwinder *unwinder, struct process *process,
                                   const struct snapshot *snapshot);
/* Gives `others` and the label `task`, as a tick in that task has it. `name` may be NULL, and
 * `coroutine` is the qualname of its outermost frame's code. The last trace stays valid. */
labels_id unwinder_label_task(struct unwinder *unwinder, const struct process *process,
                              labels_id others, const char *name, const char *coroutine);
/* As libraries_create. They borrow from the unwinder. */
struct libraries *unwinder_open_libraries(struct unwinder *unwinder, struct error *err);
struct code_cache *unwinder_codes(const struct unwinder *unwinder);
/* Keeps its memory bounded, as code_cache_trim does. */
bool unwinder_trim(struct unwinder *unwinder, uint64_t now);
