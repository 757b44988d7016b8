/* Incidents that are alike, summed in bounded memory. It keeps text and no ids, so each incident
 * may come with tables of its own.
 *
 * Two are alike when they are of one kind, cause and service, and happened in one place: the user's
 * innermost few frames, and the function of a library that those called. */
#pragma once

#include "base/token_bucket.h"
#include "profile/profile.h"

#define INCIDENT_GROUPS_MAX 1000

struct incident_group {
    uint64_t key;
    enum incident_kind kind;
    char *cause;   /* "SIGKILL", "blocking" and the like; empty for a deadlock */
    char *service; /* may be empty */
    char **place;  /* array of frames' labels, innermost first; empty when there is no stack */
    bool is_rest;  /* it stands for the groups of its kind that found no room */
    uint64_t count;
    uint64_t longest, total; /* of stalls */
    uint64_t longest_ended;  /* of those that can no longer leave it */
    uint64_t latest;         /* the time_unix of the last */
    /* For whoever rations what is said of them. */
    struct {
        uint64_t fully_at, longest;
        struct token_bucket repeats, pages;
    } told;
};

/* Starts zeroed. */
struct incident_groups {
    struct incident_group *groups; /* array, in no order */
    struct ongoing_stall *ongoing; /* array */
    uint64_t counts[INCIDENT_KIND_COUNT];
};

void incident_groups_deinit(struct incident_groups *groups);

/* Gives its group, which lasts until the next call. A stall that was added while it was ongoing
 * counts once, in the group of its last report. */
struct incident_group *incident_groups_add(struct incident_groups *groups,
                                           const struct profile *tables,
                                           const struct incident *incident);
/* A new array of pointers: deaths, deadlocks and then stalls, the costliest of each first. */
const struct incident_group **incident_groups_sorted(const struct incident_groups *groups);
