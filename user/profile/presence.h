/* Which origins each recording of a merged profile has, and for how long it was recorded. That
 * gives the length of a selection that is made later: the sum of those that have a sample of it. */
#pragma once

#include "base/interner.h"
#include "profile/profile.h"

struct attendance {
    uint64_t start;  /* on the profile's clock */
    uint64_t length; /* without gaps */
    uint32_t set;    /* of those who were present */
    bool is_sum;     /* of several recordings, which need not all have had them all */
};

/* A zeroed struct is empty. */
struct presence {
    struct attendance *recordings; /* array; empty once the sets have taken too much memory */
    struct interner sets;          /* each is sorted uint64_t values of presence_member */
};

static inline uint64_t presence_member(origin_id origin, enum thread_state state)
{
    return (uint64_t)origin * THREAD_STATE_COUNT + state;
}

/* Sorts the array `members`. */
void presence_add(struct presence *presence, const struct profile_info *recording,
                  uint64_t *members);
void presence_deinit(struct presence *presence);
