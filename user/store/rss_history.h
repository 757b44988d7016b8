/* Each process's RSS over the stored windows. */
#pragma once

#include "base/interner.h"
#include "store/selection.h"

struct rss_point {
    uint64_t time; /* in nanoseconds since 1970 */
    uint64_t bytes;
};

struct rss_series {
    origin_id origin;         /* in the history's tables, with its latest labels */
    uint64_t latest;          /* the time of those */
    struct rss_point *points; /* array, oldest first; never empty */
};

/* Starts zeroed. */
struct rss_history {
    struct profile *tables;
    struct rss_series *series; /* array, the greatest growth first */
    struct interner processes; /* numbers them, until they are sorted */
    const struct selection *selection;
    size_t points;
};

/* `locations` is an array of stores and files. Fails when none has a selected reading. */
bool rss_history_load(struct rss_history *history, const char *const *locations,
                      const struct selection *selection, struct error *err);
void rss_history_deinit(struct rss_history *history);

/* From its first reading to its last. */
int64_t rss_series_change(const struct rss_series *series);
uint64_t rss_series_peak(const struct rss_series *series);
