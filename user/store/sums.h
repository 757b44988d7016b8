/* Time, summed by step of time, by some labels' values and by kind of time, without stacks. Stores
 * and servers add to it in any order, and a key may be added more than once. */
#pragma once

#include "base/interner.h"
#include "store/selection.h"

#define DEFAULT_MAX_MEMORY (1024 * MIB) /* as of a profile */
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

/* Borrows the query. */
struct sums *sums_create(const struct sums_query *query);
void sums_destroy(struct sums *sums);
DEFINE_CLEANUP(struct sums, sums_destroy)

const struct sums_query *sums_query(const struct sums *sums);
/* They copy what they keep, and fail past the memory limit. */
bool sums_add(struct sums *sums, const struct sum *sum, struct error *err);
bool sums_add_recorded(struct sums *sums, const struct recorded *recorded, struct error *err);

/* sums_add in two steps, for a caller that meets the same values often. The second ignores the
 * sum's own. */
uint32_t sums_find_group(struct sums *sums, const char *const *values);
bool sums_add_to_group(struct sums *sums, uint32_t group, const struct sum *sum, struct error *err);

struct sums_row {
    uint64_t step;
    uint32_t group; /* its index */
    enum profile_mode mode;
    enum time_kind kind;
    uint64_t nanoseconds;
};

/* All hosts' windows of one mode in one step. */
struct sums_step {
    uint64_t step;
    enum profile_mode mode;
    uint64_t windows, hosts;
    uint64_t recorded, lost;
    /* For how long the host that recorded most did so: what to divide by for a number of CPUs. */
    uint64_t covered;
};

/* Its members are arrays, and its strings are those of the sums. */
struct sums_table {
    /* By rank: each one's values, with their NULs. The last is NULL if it is all others. */
    const char **groups;
    struct sums_row *rows;   /* by step, group, mode and kind */
    struct sums_step *steps; /* by step and mode */
};

struct sums_table sums_tabulate(const struct sums *sums);
void sums_table_deinit(struct sums_table *table);

/* The windows in a period, whatever their labels. Zeroed when there are none. */
struct arrivals {
    struct lifetime starts;
    uint64_t mark; /* any number that changes when a window arrives, such as a count */
};
