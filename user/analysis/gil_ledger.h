/* The accounts of `pybpf gil`: who held each GIL, who waited, and on whose code each wait is
 * blamed.
 *
 * Samples of different threads arrive out of order, so holds and waits are kept for a moment, and
 * then matched by time. Times are in nanoseconds; ids are the profile's.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* Stands in for the holder's stack while a GIL is between two threads, or its holder was missed. */
#define NO_HOLDER_NAME "[no holder seen]"

/* Which samples the ledger adds to its profile. */
enum gil_side {
    GIL_SIDE_HOLDERS, /* the holders' stacks, weighted by the waits that they caused */
    GIL_SIDE_WAITERS,
    GIL_SIDE_ALL, /* every thread in every state */
};

/* Counts lengths of time, in bounded memory, and gives their quantiles to within 2%. A zeroed
 * struct is empty. */
struct histogram {
    struct map buckets; /* the least value in a bucket -> how many it has */
    uint64_t count;
    uint64_t least, most; /* exact */
};

void histogram_add(struct histogram *histogram, uint64_t value);
/* The least value that `percent` of all are at or below; 0 when it is empty. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
void histogram_free(struct histogram *histogram);

struct gil_thread {
    uint32_t pid, tid;
    string_id name;
    uint32_t gil; /* the last that it was under, as in struct sample */
    uint64_t held, waited, released;
    uint64_t waited_until; /* the end of its last sample of waiting */
    struct histogram waits;
};

struct gil_span;

/* One GIL. The threads of a process that has none share an account whose `gil` is 0. */
struct gil_account {
    uint32_t pid, gil;
    labels_id labels;     /* of its process */
    uint64_t first, last; /* the span of its samples */
    uint64_t held, waited;
    uint64_t contended;          /* for how long at least one thread waited */
    uint64_t contended_until;    /* the end of the last wait counted in that */
    struct map holders, waiters; /* stack -> time waited */

    struct gil_span *holds; /* arrays: what has not been matched yet */
    struct gil_span *waits;
};

struct gil_ledger {
    struct profile *profile;
    enum gil_side side;
    uint64_t period;
    uint64_t uncounted;  /* blamed time that has not made a whole tick yet */
    struct map threads;  /* of struct gil_thread */
    struct map accounts; /* of struct gil_account */
};

void gil_ledger_init(struct gil_ledger *ledger, struct profile *profile, enum gil_side side,
                     uint64_t period);
void gil_ledger_deinit(struct gil_ledger *ledger);

/* The sampler's consumers. `context` is the ledger. */
void gil_ledger_add_sample(void *context, const struct sample *sample);
void gil_ledger_add_wait(void *context, uint32_t pid, uint32_t tid, uint64_t nanoseconds);

/* Matches what is old enough at `now` to be complete. Call it a few times a second. */
void gil_ledger_settle(struct gil_ledger *ledger, uint64_t now);
/* Matches all the rest, and says in the profile what it holds. */
void gil_ledger_close(struct gil_ledger *ledger);
