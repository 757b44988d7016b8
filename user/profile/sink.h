/* What takes the samples and incidents of a run. A run has a list of sinks, and one set of tables
 * for all. */
#pragma once

#include "profile/copier.h"

struct task_count {
    stack_id stack;
    origin_id origin;
    uint32_t tasks;
};

/* The suspended tasks that one sweep found in a process. */
struct task_census {
    uint32_t pid;
    uint64_t time;
    const struct task_count *counts; /* a stack and an origin may come several times */
    size_t length;
    uint32_t unproved; /* tasks that were left out */
};

/* Any of the functions may be NULL. */
struct sink {
    void *context;
    void (*add_sample)(void *context, const struct sample *sample);
    /* With time_gil_waits, under BPF: the length of one wait for a GIL. */
    void (*add_gil_wait)(void *context, uint32_t pid, uint32_t tid, uint64_t nanoseconds);
    /* After each sweep, also one that found no task. The tasks' time comes as samples. */
    void (*add_sweep)(void *context, const struct task_census *census);
    /* Borrows it. */
    void (*add_incident)(void *context, const struct incident *incident);
    /* The tables are being replaced by `copier->to`: translates the ids that the sink holds. */
    void (*move)(void *context, struct copier *copier);
};

/* A list of sinks ends in one that has no context. */
#define SINKS(...) ((const struct sink[]){__VA_ARGS__, {0}})

static inline void profile_sink_add(void *profile, const struct sample *sample)
{
    profile_add(profile, sample);
}

static inline void profile_sink_add_incident(void *profile, const struct incident *incident)
{
    profile_add_incident(profile, incident);
}

/* Keeps samples and incidents in `tables` themselves, for a run whose tables are never replaced. */
static inline struct sink profile_sink(struct profile *tables)
{
    return (struct sink){tables, .add_sample = profile_sink_add,
                         .add_incident = profile_sink_add_incident};
}
