/* How many tasks are suspended in each chain, for `top`. The counts are those of each process's
 * latest sweep, so they do not depend on how often sweeps come. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/map.h"
#include "profile/sink.h"

#define TREND_STEP (3 * SECOND)
#define TREND_STEPS 10
#define MOST_CHAINS 2000

struct top_trend {
    uint32_t now;
    uint32_t peak;
    uint32_t past[TREND_STEPS]; /* at the start of each step, the latest first */
};

struct top_chain {
    uint64_t key;
    stack_id stack;     /* as in one of the processes that have it */
    string_id name;     /* of one of its tasks */
    size_t name_length; /* how much of that all its tasks have in common */
    bool names_differ;
    uint64_t seen_at; /* when it last had tasks */
    struct top_trend pending;
    struct top_trend shown; /* as published */
};

/* What a process's latest sweep added to the chains. */
struct counted_process {
    uint32_t pid;
    uint64_t time;
    struct map counts; /* by the key of a chain */
};

/* Starts zeroed. */
struct top_chains {
    struct top_chain *items;           /* array */
    struct map indexes;                /* by key */
    struct map keys;                   /* by stack, in the current tables */
    struct counted_process *processes; /* array */
    uint64_t step_start;
    size_t steps; /* how many of a trend's past counts are known */
    uint64_t latest;
    /* As published. */
    size_t shown_steps;
    uint64_t span; /* from the oldest known count to the latest */
    uint64_t age;  /* of the stalest sweep that found tasks */
    uint64_t tasks;
};

void top_chains_deinit(struct top_chains *chains);
void top_chains_add(struct top_chains *chains, struct profile *profile,
                    const struct task_census *census);
/* Takes away the tasks of the processes that have ended, as no sweep will. `is_alive` may be NULL.
 */
void top_chains_drop_ended(struct top_chains *chains, bool (*is_alive)(pid_t pid));
void top_chains_publish(struct top_chains *chains, uint64_t now);
void top_chains_move(struct top_chains *chains, struct copier *copier);
/* Forgets the past, and keeps the counts. */
void top_chains_reset(struct top_chains *chains);

/* NULL when there is none. */
const struct top_chain *top_chains_find(const struct top_chains *chains, uint64_t key);
/* Over `span`, as published. */
int64_t top_chain_change(const struct top_chains *chains, const struct top_chain *chain);
/* Its greatest count, now or in its past. */
uint32_t top_trend_height(const struct top_trend *trend);
