/* Follows a set of processes and turns their snapshots into samples. It has no thread of its own:
 * the owner calls sampler_work whenever sampler_fd is readable or sampler_due has come. */
#pragma once

#include "base/cleanup.h"
#include "profile/profile.h"
#include "sampler/options.h"

struct sampler;

/* Attaches, but does not sample yet. Fails when a process that `targets` names cannot be profiled.
 * Samples go to `profile`, which must outlive the sampler or be switched for another. */
struct sampler *sampler_create(const struct target_spec *targets,
                               const struct sampler_options *options, struct profile *profile,
                               struct error *err);
void sampler_destroy(struct sampler *sampler);
DEFINE_CLEANUP(struct sampler, sampler_destroy)

/* Hands each sample to `consume` in place of profile_add. Its ids are the current profile's. */
void sampler_set_consumer(struct sampler *sampler,
                          void (*consume)(void *context, const struct sample *sample),
                          void *context);

struct gil_wait_consumer {
    void (*consume)(void *context, uint32_t pid, uint32_t tid, uint64_t nanoseconds);
    void *context;
};

/* With time_gil_waits, under BPF: hands over the length of each wait for a GIL. */
void sampler_set_gil_wait_consumer(struct sampler *sampler, struct gil_wait_consumer consumer);

void sampler_start(struct sampler *sampler);
/* -1 when there is nothing to poll. */
int sampler_fd(const struct sampler *sampler);
uint64_t sampler_due(const struct sampler *sampler);
/* Takes in all that has happened, and brings the profile's duration and losses up to date. */
void sampler_work(struct sampler *sampler);
/* Closes the current profile and goes on in `next`, without a gap. */
void sampler_switch_profile(struct sampler *sampler, struct profile *next);
/* Closes the current profile for good. */
void sampler_stop(struct sampler *sampler);

struct sampler_status {
    const char *name;        /* "bpf", "poll" or "ptrace" */
    bool ended;              /* every target is gone, and no other can appear */
    uint32_t processes;      /* Python processes being sampled now */
    uint32_t seen;           /* and ever */
    uint32_t skipped;        /* processes that could not be read, or run an unknown Python */
    uint64_t kept;           /* ticks since the start, over all profiles */
    struct losses losses;    /* likewise */
    uint64_t gil_waits_lost; /* whose lengths were not handed over */
    /* Of the first Python process that was found; "" until then. */
    const char *python;
    const char *title;
    /* Why the last process was passed over; NULL when none was. */
    const struct error *refusal;
};

struct sampler_status sampler_status(const struct sampler *sampler);
