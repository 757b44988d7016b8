/* What takes the samples of a run. A run has a list of sinks, and one set of tables for all. */
#pragma once

#include "profile/copier.h"

/* Any of the functions may be NULL. */
struct sink {
    void *context;
    void (*add_sample)(void *context, const struct sample *sample);
    /* With time_gil_waits, under BPF: the length of one wait for a GIL. */
    void (*add_gil_wait)(void *context, uint32_t pid, uint32_t tid, uint64_t nanoseconds);
    /* The tables are being replaced by `copier->to`: translates the ids that the sink holds. */
    void (*move)(void *context, struct copier *copier);
};

/* A list of sinks ends in one that has no context. */
#define SINKS(...) ((const struct sink[]){__VA_ARGS__, {0}})

static inline void profile_sink_add(void *profile, const struct sample *sample)
{
    profile_add(profile, sample);
}

/* Sums the samples in `tables` themselves, for a run whose tables are never replaced. */
static inline struct sink profile_sink(struct profile *tables)
{
    return (struct sink){tables, .add_sample = profile_sink_add};
}
