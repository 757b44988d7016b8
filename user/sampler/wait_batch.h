/* Shares out the time of waits that were not copied.
 *
 * A wait that was copied with a chance of 1 in n is a proxy for n - 1 others of its length. The
 * proxies of a stretch of time are held, and then scaled together to the time that was missed in
 * it. Giving that time to the next wait seen would favour short ones, and giving it to earlier ones
 * would favour code that has ended. A thread's other samples queue behind, to stay in order.
 *
 * Each stratum is scaled by itself. Scaled together, short waits would get the time of long ones
 * whenever those had no proxy, and would not give as much back when they had many. */
#pragma once

#include "protocol.h"
#include "sampler/recorder.h"

#define HOLD_MOST (2 * SECOND)
#define STRATA (ACTIVITY_COUNT * LENGTH_CLASSES)

/* Waits of one activity and of about one length. A thread is preempted wherever it runs, so one
 * wait for a CPU tells of others of any length. */
static inline unsigned stratum_of(enum activity activity, unsigned length_class)
{
    return activity * LENGTH_CLASSES + (activity_is_queued(activity) ? 0 : length_class);
}

/* Turns time into ticks: one falls at a random moment in each period. Their number is right to
 * within one, and no periodic work keeps in step with them. */
struct tick_scale {
    uint64_t position, seed;
};

uint64_t tick_scale_advance(struct tick_scale *scale, uint64_t length, uint64_t period);

struct held_sample {
    struct observation seen;
    unsigned stratum;
    uint64_t time;
    uint64_t ticks;  /* of its own */
    uint64_t weight; /* as a proxy: the time that it stands for */
};

/* Of one stratum. */
struct missed_waits {
    uint64_t missed;            /* less what proxies have been given */
    uint64_t count, weight;     /* of the held proxies */
    struct held_sample *recent; /* array, used as a ring: the last few proxies, held or not */
    uint64_t replaced, last_time;
    struct observation last_known; /* of a wait that may be no proxy */
    uint64_t last_known_time;      /* 0 if there is none */
};

/* Start with a zeroed struct. */
struct wait_batch {
    struct held_sample *held; /* array; empty unless it starts with a proxy */
    struct missed_waits *of;  /* one for each stratum; NULL until there is a proxy or missed time */
    uint64_t proxies;         /* how many are held */
    uint64_t tidy_due;
    uint64_t heaviest; /* of the recent proxies */
    struct tick_scale scale;
};

void wait_batch_deinit(struct wait_batch *batch);
void wait_batch_add(struct wait_batch *batch, struct recorder *recorder,
                    const struct held_sample *sample);
void wait_batch_miss(struct wait_batch *batch, unsigned stratum, uint64_t length);
/* A wait that has been counted in full. Its weight is 0 unless it is a proxy. */
void wait_batch_add_known(struct wait_batch *batch, struct recorder *recorder,
                          const struct held_sample *wait);
/* Gives it the missed time of its stratum, unless proxies are waiting for that. */
void wait_batch_offer(struct wait_batch *batch, struct recorder *recorder,
                      const struct held_sample *stand_in);
/* Counts what is held, if there is enough of it or it is old. */
void wait_batch_release_if_due(struct wait_batch *batch, struct recorder *recorder, uint64_t now);
/* Counts what is held, and all missed time that has a stand-in. */
void wait_batch_flush(struct wait_batch *batch, struct recorder *recorder, uint64_t now);
/* What is still to be given out. */
uint64_t wait_batch_missed(const struct wait_batch *batch, enum activity activity);
/* Scales the strata that have had enough proxies, and hands over all the rest. `from` is not
 * unused. */
void wait_batch_move(struct wait_batch *from, struct recorder *recorder, struct wait_batch *to,
                     uint64_t now);

static inline bool wait_batch_is_unused(const struct wait_batch *batch)
{
    return !batch->of;
}
