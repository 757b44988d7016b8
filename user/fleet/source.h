/* Loading stored profiles from files, stores and servers. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* A label that a sample must have, or must not. A label that is absent has the value "". */
struct condition {
    const char *key;
    const char *value;
    bool negated;
};

/* Which samples to load, and in how much detail. A zeroed struct takes them all, merged. */
struct selection {
    /* Windows that start in [since, until), in nanoseconds since 1970. 0 sets no bound. */
    uint64_t since;
    uint64_t until;
    /* An array. Wanted values of one key are alternatives; everything else must hold together. */
    struct condition *where;
    /* An array of label keys. Each adds a root frame named "key=value". */
    const char **group_by;
    bool keep_labels;        /* on the samples' origins */
    bool keep_times;         /* in the profile's timeline, each sample at its window's start */
    uint32_t assumed_rate;   /* of files that do not state theirs; 0 stands for 100 */
    const char *credentials; /* a file, or NULL for the environment alone */
};

struct span {
    uint64_t start; /* in nanoseconds since 1970; 0 when the file does not say */
    uint64_t duration;
};

/* What went into a loaded profile. */
struct coverage {
    struct span *windows; /* array; filled only under `keep_times`, and the caller's to free */
    uint64_t window_count;
    uint64_t recorded; /* the sum of the windows' durations */
    uint64_t skipped;  /* damaged files in directories, each named in a warning */
    uint32_t highest_rate;
    bool mixed_rates;
    bool states_mode; /* or else the profile's mode is a guess */
    bool timed;       /* false when every nanosecond comes from the default of `assumed_rate` */
    bool continuous;  /* every source was a store or a server */
};

/* Merges pprof files, folded files, directories and ClickHouse URLs. "-" is standard input.
 * Selecting nothing is an error that says why.
 *
 * The profile's clock is Unix time, so `start` equals `start_unix`; its duration reaches to the end
 * of the last window. Where the sources' rates differ, its rate is 0 and only the samples'
 * nanoseconds can be compared. `coverage` may be NULL. */
struct profile *source_load(const char *const *sources, size_t count,
                            const struct selection *selection, struct coverage *coverage,
                            struct error *err);

/* Makes a loaded profile fit to be written out: counts that were taken at several rates are scaled
 * to the highest, and times that are only a guess are removed. Replaces `*profile`. */
void source_settle_weights(struct profile **profile, const struct coverage *coverage);
