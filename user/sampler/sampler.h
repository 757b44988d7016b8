/* Follows a set of processes and turns their snapshots into samples. It has no thread of its own:
 * the owner calls sampler_work whenever sampler_fd is readable or sampler_due has come. */
#pragma once

#include "profile/sink.h"
#include "sampler/options.h"
#include "sampler/quota_watch.h"
#include "sampler/shortfall.h"
#include "sampler/stuck_threads.h"
#include "sampler/unfollowed.h"
#include "targets/targets.h"

struct sampler;

/* Attaches, but does not sample yet. Fails when a process that `targets` names cannot be profiled.
 * Names and stacks are interned in `tables`, which must last until the sampler is destroyed or
 * moved. Samples go to each of `sinks`; the list is copied. */
struct sampler *sampler_create(const struct target_spec *targets,
                               const struct sampler_options *options, struct profile *tables,
                               const struct sink *sinks, struct error *err);
void sampler_destroy(struct sampler *sampler);
DEFINE_CLEANUP(struct sampler, sampler_destroy)

/* Gives the time from which it counts. */
uint64_t sampler_start(struct sampler *sampler);
/* -1 when there is nothing to poll. */
int sampler_fd(const struct sampler *sampler);
uint64_t sampler_due(const struct sampler *sampler);
/* Takes in all that has happened, and brings the duration and the losses in the tables' info up to
 * date. It only adds to the losses, so the owner may start that info afresh at any time. */
void sampler_work(struct sampler *sampler);
/* Also counts the time that threads are owed up to now, as is due before a window closes. What is
 * known of each thread stays valid. */
void sampler_flush(struct sampler *sampler);
/* Takes the sampler and its sinks to the tables `copier->to`, whose info the caller has filled in.
 * Flush first. This is for rare use, as every sleeping thread has to be read again. */
void sampler_move(struct sampler *sampler, struct copier *copier);
/* Flushes for the last time: after this, sampler_flush does nothing. */
void sampler_stop(struct sampler *sampler);

/* Adds each target's RSS, as it is now, to `window`: the sampler's tables, or any others. */
void sampler_read_rss(struct sampler *sampler, struct profile *window);

/* They change only within the calls above. */
const struct targets *sampler_targets(const struct sampler *sampler);
/* Hands it to the sinks, as stuck_threads_report. */
void sampler_report_deadlock(struct sampler *sampler, const struct stuck_thread *threads,
                             uint64_t time);

struct sampler_status {
    const char *name;     /* "bpf", "poll" or "ptrace" */
    bool ended;           /* every target is gone, and no other can appear */
    uint32_t processes;   /* Python processes being sampled now */
    uint64_t kept;        /* ticks since the start */
    uint64_t snapshots;   /* that they rest on */
    struct losses losses; /* likewise */
    uint32_t tick_cost;   /* as in struct recorder */
    bool has_tasks;       /* they are being swept */
    uint64_t sweeps;      /* of processes that have had some */
    const struct shortfall *shortfall;
    uint64_t cpu_time, system_time; /* only their ratio means anything */
    uint32_t slowest_rate;          /* to which dear snapshots held it down; else 0 */
    uint64_t gil_waits_lost;        /* whose lengths were not handed over */
    const struct targets_tally *targets;
    struct unfollowed_use unfollowed; /* with minds_unfollowed */
    struct quota_use quota;           /* with minds_quotas */
    bool shows_throttling;            /* in its samples */
};

struct sampler_status sampler_status(const struct sampler *sampler);
