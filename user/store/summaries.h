/* What sums need of a window: its time by set of labels and by kind. A window never changes, so a
 * table that queries share keeps this, and each window is read once. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "base/shared_table.h"
#include "profile/time_kind.h"
#include "store/store.h"

struct summary_row {
    uint64_t labels; /* names a set, for summaries_labels */
    uint64_t nanoseconds;
    uint64_t kind; /* enum time_kind */
};

struct window_summary {
    uint64_t start, duration, length, lost; /* `length` as profile_info_length */
    uint64_t host_labels;                   /* a set that has its greatest host; 0 if no row */
    uint32_t mode;                          /* enum profile_mode; one that is not time has no row */
    uint32_t row_count;
    struct summary_row rows[];
};

/* Starts zeroed but for the first two. */
struct summaries {
    struct shared_table *table; /* may be NULL */
    uint64_t max_memory;        /* of one window */
    struct map unshared;        /* the sets of labels that the table had no room for */
    char *last;                 /* array */
};

void summaries_deinit(struct summaries *summaries);

/* It lasts until the next call. Errors are window_read's. */
const struct window_summary *summaries_get(struct summaries *summaries, const struct store *store,
                                           const struct window_file *window, struct error *err);
/* If many of an array are not in the table, reads them on several CPUs. It forks. */
void summaries_prepare(struct summaries *summaries, const struct store *store,
                       const struct window_file *windows);

/* Keys and values in turn, each with its NUL, and then an empty key. */
const char *summaries_labels(const struct summaries *summaries, uint64_t labels);
/* "" when there is no such label. */
const char *packed_labels_get(const char *labels, const char *key);

static inline const char *packed_labels_next(const char *key)
{
    const char *value = key + strlen(key) + 1;
    return value + strlen(value) + 1;
}
