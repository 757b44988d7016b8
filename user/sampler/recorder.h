/* Turns snapshots into observations, and observations into samples for the sinks. */
#pragma once

#include "base/clock.h"
#include "base/util.h"
#include "sampler/sampler.h"
#include "unwind/namer.h"

struct recorder {
    const struct sampler_options *options;
    struct namer *namer;
    struct profile *profile; /* the tables */
    uint32_t epoch;          /* counts the tables */
    uint64_t period;
    struct sink *sinks; /* array */
    frame_id *frames;   /* array; only for its room */
    struct recent_observation *recent;
    bool has_been_full;

    uint64_t kept;
    struct losses losses;
    uint64_t gil_waits_lost;
};

void recorder_init(struct recorder *recorder, const struct sampler_options *options,
                   struct binary_cache *binaries);
void recorder_deinit(struct recorder *recorder);
void recorder_use_profile(struct recorder *recorder, struct profile *profile);
/* As namer_trim. */
bool recorder_trim(struct recorder *recorder, uint64_t now);

/* What snapshots must hold: enum copy_flags. */
uint32_t recorder_copy_flags(const struct recorder *recorder);
/* Whether recorder_observe needs a thread. */
bool recorder_tells_threads_apart(const struct recorder *recorder);

struct observation recorder_observe(struct recorder *recorder, struct process *process,
                                    struct thread *thread, const struct snapshot *snapshot);
/* Counts `ticks` for it, starting at `time`, as kept or as lost. */
void recorder_count(struct recorder *recorder, const struct observation *observation, uint64_t time,
                    uint64_t ticks);

/* Passes on the length of one wait for a GIL. */
void recorder_count_gil_wait(const struct recorder *recorder, pid_t pid, pid_t tid,
                             uint64_t length);

static inline bool recorder_can_count(const struct recorder *recorder,
                                      const struct observation *observation)
{
    return observation->outcome != OUTCOME_NONE && observation->epoch == recorder->epoch;
}

/* Time that went unpaid for longer cannot be put down to the stack that is seen next. */
static inline int64_t recorder_oldest_debt(const struct recorder *recorder)
{
    return (int64_t)MAX(16 * recorder->period, 100 * MILLISECOND);
}

/* To the nearest; 0 for a negative time. */
static inline uint64_t recorder_ticks_in(const struct recorder *recorder, int64_t time)
{
    return time > 0 ? (time + recorder->period / 2) / recorder->period : 0;
}
