/* Decides how much a person is told of each incident. New ones and repeats are rationed apart, and
 * new ones by their cause, so that a storm hides nothing but more of the same. */
#pragma once

#include "analysis/incident_groups.h"
#include "base/map.h"

enum telling {
    TELL_NOTHING,
    TELL_BRIEFLY, /* one that is alike has been told in full */
    TELL_FULLY,
};

/* The incidents of one kind of which nothing has been told. */
struct fold {
    uint64_t count;
    uint64_t longest; /* of stalls */
    uint64_t due;     /* when to say so */
};

/* Starts zeroed. */
struct incident_folds {
    struct incident_groups groups;
    struct map news; /* by kind and cause: the `full_at` of a token bucket */
    struct token_bucket repeats[INCIDENT_KIND_COUNT];
    struct fold folds[INCIDENT_KIND_COUNT];
    uint64_t *unfinished; /* array: stalls that were told as ongoing */
};

void incident_folds_deinit(struct incident_folds *folds);

/* `*group` is as from incident_groups_add. */
enum telling incident_folds_add(struct incident_folds *folds, const struct profile *tables,
                                const struct incident *incident, uint64_t now,
                                struct incident_group **group);
/* Takes out what has been folded, if it is due by `now`; else the count is 0. */
struct fold incident_folds_take(struct incident_folds *folds, enum incident_kind kind,
                                uint64_t now);
