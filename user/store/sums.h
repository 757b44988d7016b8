/* Time, summed by step of time, by some labels' values and by kind of time, without stacks. Stores
 * and servers add to it in any order, and a key may be added more than once. */
#pragma once

#include "base/interner.h"
#include "store/selection.h"

#define MAX_SUMS_KEYS 4
#define MAX_SUMS_GROUPS 10000

struct sums_query {
    /* Its period, conditions, kinds, memory limit and credentials. */
    const struct selection *selection;
    /* A window belongs whole to the step in which it starts. Steps count from the selection's
     * `since`, and 0 makes the period one step. */
    uint64_t step;
    const char **keys; /* array; LABEL_MODE and LABEL_STATE may be among them */
    /* A group is one combination of the keys' values. This many stay apart: those with the most
     * TIME_CPU in the period, then with the most time, then the first by their values' bytes. */
    uint32_t max_groups;
};

/* The start of the step of a window that is in the period. */
static inline uint64_t sums_step_of(const struct sums_query *query, uint64_t start)
{
    uint64_t since = query->selection->since;
    return query->step ? start - (start - since) % query->step : since;
}

/* Selected samples. Only modes that are time are summed. */
struct sum {
    uint64_t step;             /* its start */
    const char *const *values; /* one for each key, "" if absent; NULL for all other groups */
    enum profile_mode mode;
    enum time_kind kind;
    uint64_t nanoseconds;
};

/* Windows of one host, so that a gap is not taken for idleness. Of the selection only the period
 * and the conditions on LABEL_HOST and LABEL_MODE apply. */
struct recorded {
    uint64_t step;
    const char *host; /* the greatest among a window's samples; "" if it has none */
    enum profile_mode mode;
    uint64_t windows;
    uint64_t nanoseconds; /* the sum of their lengths */
    struct lifetime span; /* from the first's start to the last's end */
    uint64_t lost;        /* nanoseconds: the sum of each one's losses_lost * (SECOND / rate) */
};

struct sums;

const struct sums_query *sums_query(const struct sums *sums);
/* They copy what they keep, and fail past the memory limit. */
bool sums_add(struct sums *sums, const struct sum *sum, struct error *err);
bool sums_add_recorded(struct sums *sums, const struct recorded *recorded, struct error *err);

/* The windows in a period, whatever their labels. Zeroed when there are none. */
struct arrivals {
    struct lifetime starts;
    uint64_t mark; /* any number that changes when a window arrives, such as a count */
};
