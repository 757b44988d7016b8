/* What to load from stored profiles, and what was found. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "profile/presence.h"
#include "profile/profile.h"
#include "profile/time_kind.h"
#include "profile/window.h"

/* A label that a sample must have, or must not. A label that is absent has the value "". */
struct condition {
    const char *key;
    const char *value;
    bool negated;
};

/* Adds "KEY=VALUE" or "KEY!=VALUE" to an array. The key is a new string, and the value borrowed. */
bool conditions_parse(struct condition **where, const char *text, struct error *err);
/* Frees an array that conditions_parse has filled. */
void conditions_free(struct condition **where);
/* A new string, as conditions_parse takes it. */
char *condition_spell(const struct condition *condition);
/* Whether any of an array is on `key`. */
bool conditions_name(const struct condition *where, const char *key);
/* An array that allows only what both of these do. It borrows their strings. */
struct condition *conditions_intersect(const struct condition *a, const struct condition *b);
/* An array of `replacements`, and of those of `where` that are on other keys. It borrows too. */
struct condition *conditions_replace(const struct condition *where,
                                     const struct condition *replacements);
/* Whether an array of conditions lets `key` have this value. */
bool conditions_allow(const struct condition *where, const char *key, const char *value);

/* Which runs' samples stay apart, each run's under an origin whose pid is its number. */
enum kept_runs {
    KEEP_NO_RUNS,
    KEEP_WHOLE_RUNS, /* those that say that they are runs, or may turn out to be */
    KEEP_ALL_RUNS,
};

enum kept_incidents {
    KEEP_NO_INCIDENTS,
    KEEP_INCIDENTS, /* those of the selected windows, in the profile's bounded log */
    LIST_INCIDENTS, /* all that began in the period, in the coverage; and no samples */
};

/* Not a label, but a condition on listed incidents may name it. */
#define INCIDENT_KIND_KEY "kind"

struct arrivals;
struct interner;
struct merge;
struct selection;
struct sums;

/* The way to servers, which servers/server.h provides. */
struct remote {
    /* The same for two URLs of one database. */
    uint64_t (*id)(const char *url);
    /* Has the server select and sum the samples, and adds its answer to `merge`. It leaves out the
     * windows in the array `counted`. Unless `ids` is NULL, fills that array with the ids of those
     * that it took: at most MAX_LISTED_RECORDINGS, the lowest. */
    bool (*load)(const char *url, struct merge *merge, const uint64_t *counted, uint64_t **ids,
                 struct error *err);
    /* Likewise for sums (sums.h), with `ids` those of all windows of the period. Where `ids` is
     * NULL it is the only source, and may itself add the groups past `max_groups` as others; else
     * only those past MAX_SUMS_GROUPS. */
    bool (*sum)(const char *url, struct sums *sums, const uint64_t *counted, uint64_t **ids,
                struct error *err);
    /* Adds the label keys of the selected samples, without LABEL_EXTENT. */
    bool (*list_keys)(const char *url, const struct selection *selection, struct interner *keys,
                      struct error *err);
    /* Fills in a zeroed struct. Pages ask this every few seconds, so it must be cheap. */
    bool (*find_arrivals)(const char *url, const struct selection *selection,
                          struct arrivals *arrivals, struct error *err);
};

/* Is shown each file's profile, at least those of the period, in place of merging them. */
struct profile_visitor {
    bool (*visit)(void *context, const struct profile *profile, struct error *err); /* or NULL */
    void *context;
};

/* Which samples to load, and in how much detail. A zeroed struct takes them all, merged. */
struct selection {
    /* Windows that start in [since, until), in nanoseconds since 1970. 0 sets no bound. */
    uint64_t since;
    uint64_t until;
    /* An array. Wanted values of one key are alternatives; everything else must hold together. */
    struct condition *where;
    time_kinds kinds; /* of the samples; windows and incidents count whatever it is */
    /* An array of label keys. Each adds a root frame named "key=value". */
    const char **group_by;
    bool only_windows;    /* of a folder's profiles */
    bool keep_labels;     /* on the samples' origins */
    bool keep_times;      /* in the profile's timeline, each sample at its window's start */
    bool keep_provenance; /* in the coverage */
    enum kept_runs keep_runs;
    struct profile_visitor visitor;
    enum kept_incidents incidents;
    bool may_lack_incidents;     /* a database without their table warns, and does not fail */
    uint64_t max_memory;         /* as profile_set_max_memory */
    uint32_t assumed_rate;       /* of files that do not state theirs; 0 leaves them as counts */
    const char *credentials;     /* a file, or NULL for the environment alone */
    const struct remote *remote; /* without it, a URL is taken for a path */
};

/* What went into a loaded profile. */
struct coverage {
    struct window *windows;     /* array, for windows_cut; filled only under `keep_times` */
    struct presence presence;   /* likewise */
    struct lifetime *lifetimes; /* array, by stack */
    struct incident *incidents; /* array, oldest first; the profile counts those left out */
    struct provenance provenance;
    struct map folders; /* those whose loose files were read, by location_id */
    uint64_t window_count;
    uint64_t skipped; /* files and folders that could not be read, each named in a warning */
    /* Of all windows of the chosen period, whatever their labels: their span, and their sum. A
     * server is asked only under `keep_provenance`. */
    struct lifetime period;
    uint64_t period_recorded;
    uint32_t lowest_rate, highest_rate;
    bool mixed_rates;
    bool has_unshown_incidents;    /* under KEEP_NO_INCIDENTS, whatever their labels */
    enum profile_mode stated_mode; /* by any input; the profile has it only if all did */
    bool continuous;               /* every input was a store, a server or merged from such */
};
