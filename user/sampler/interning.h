/* Builds stacks and origins in a recorder's tables. Only the recorder's own files use it. */
#pragma once

#include "proc/thread_name.h"
#include "sampler/recorder.h"

/* What all samples of a process share. The ids are in the tables of `epoch`. */
struct process_ids {
    bool has_started; /* as trace_is_past_start */
    bool has_shown_loop;
    uint32_t epoch;
    struct origin origin; /* without a thread */
    origin_id origin_id;
    size_t depth;
    frame_id roots[];
};

/* A thread and what it is called. */
struct thread_identity {
    const struct thread_info *info; /* NULL unless threads are told apart */
    const char *name;               /* NULL when it has none */
    struct thread_name kernel_name;
};

labels_id intern_process_labels(const struct recorder *recorder,
                                const struct process_info *process);
struct process_ids *intern_process(struct recorder *recorder, struct process *process);
/* By Python's name, or else the kernel's. False when another look may find one. */
bool identify_thread(struct thread_identity *named, const struct process *process,
                     struct thread *thread, const struct snapshot *snapshot);
bool is_wanted_thread(const struct sampler_options *options, const struct thread_identity *thread);
origin_id intern_origin(const struct recorder *recorder, const struct process_ids *ids,
                        const struct thread_identity *thread, labels_id request);

/* A stack is built from its root, in `recorder->frames`. */
void stack_begin(struct recorder *recorder, const struct process_ids *ids,
                 const struct thread_identity *thread, labels_id request);
void stack_push_named(struct recorder *recorder, enum frame_kind kind, const char *name);
void stack_push_labels(struct recorder *recorder, labels_id id);
/* With `depth`, only that many of the innermost. */
void stack_push_trace(struct recorder *recorder, const struct trace *trace, size_t depth);
stack_id stack_finish(struct recorder *recorder);

/* A full profile goes on counting the stacks that it has. Gives whether it is full. */
bool tables_freeze_if_full(struct recorder *recorder);
struct observation tables_thaw(struct recorder *recorder, bool is_full, struct observation seen);

static inline struct observation observation_omit(struct observation seen, enum omission why)
{
    seen.outcome = OUTCOME_IGNORED;
    seen.omission = why;
    return seen;
}
