/* Loading stored profiles from files, stores and servers. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "profile/lifetime.h"
#include "profile/profile.h"

/* A label that a sample must have, or must not. A label that is absent has the value "". */
struct condition {
    const char *key;
    const char *value;
    bool negated;
};

/* Whether an array of conditions lets `key` have this value. */
bool conditions_allow(const struct condition *where, const char *key, const char *value);

/* Which runs' samples stay apart, each run's under an origin whose pid is its number. */
enum kept_runs {
    KEEP_NO_RUNS,
    KEEP_WHOLE_RUNS, /* those that say that they are runs, or may turn out to be */
    KEEP_ALL_RUNS,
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
    bool keep_labels;     /* on the samples' origins */
    bool keep_times;      /* in the profile's timeline, each sample at its window's start */
    bool keep_provenance; /* in the coverage */
    enum kept_runs keep_runs;
    uint32_t assumed_rate;   /* of files that do not state theirs; 0 leaves them as counts */
    const char *credentials; /* a file, or NULL for the environment alone */
};

struct span {
    uint64_t start; /* in nanoseconds since 1970; 0 when the file does not say */
    uint64_t duration;
};

/* What went into a loaded profile. */
struct coverage {
    struct span *windows;       /* array; filled only under `keep_times` */
    struct lifetime *lifetimes; /* array, by stack */
    struct provenance provenance;
    struct map folders; /* those whose loose files were read, by source_id */
    uint64_t window_count;
    uint64_t skipped; /* files and folders that could not be read, each named in a warning */
    /* Of all windows of the chosen period, whatever their labels: their span, and their sum. A
     * server is asked only under `keep_provenance`. */
    struct lifetime period;
    uint64_t period_recorded;
    uint32_t highest_rate;
    bool mixed_rates;
    enum profile_mode stated_mode; /* by any source; the profile has it only if all did */
    bool continuous;               /* every source was a store, a server or merged from such */
};

void coverage_deinit(struct coverage *coverage);

/* Merges pprof files, folded files, directories and ClickHouse URLs. "-" is standard input.
 * Selecting nothing is an error that says why, and so is adding counts to times.
 *
 * The profile's clock is Unix time, so `start` equals `start_unix`; its duration reaches to the end
 * of the last window. Where the sources' rates differ, its rate is 0 and only the samples'
 * values can be compared. `coverage` may be NULL. */
struct profile *source_load(const char *const *sources, size_t count,
                            const struct selection *selection, struct coverage *coverage,
                            struct error *err);

/* Scales counts that were taken at several rates to the highest. May replace `*profile`, and the
 * lifetimes with it. */
void source_settle_counts(struct profile **profile, struct coverage *coverage);

/* The same for two names of one file, folder or database. 0 for one that does not exist. */
uint64_t source_id(const char *source);
/* Whether a file written to `path` would be read with the same sources from then on. */
bool source_would_include(const struct coverage *coverage, const char *path);
