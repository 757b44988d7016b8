/* Counts the runs among the profiles that are merged, and says what they are taken together. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

struct series {
    struct profile_extent extent; /* of its last window if that was seen, else of any */
    uint64_t windows_seen;
    uint64_t number; /* among the runs, from 1; 0 until it has a selected sample */
};

/* A zeroed struct has none. Whatever was recorded in one go counts as a run, even a slice. */
struct runs {
    uint64_t count;
    unsigned lone_kinds;   /* a bit for each enum extent_kind */
    struct series *series; /* array */
    struct map series_indexes;
    uint64_t open_end; /* where the last profile ended, if the next may go on from there */
};

void runs_deinit(struct runs *runs);
/* Notes windows of the chosen period, whether or not they have a selected sample. */
void runs_see(struct runs *runs, struct profile_extent extent, uint64_t windows);
/* After runs_see, and in order of time: counts a selected profile. Gives the number of its run,
 * from 1, or 0 if it holds several. */
uint64_t runs_count(struct runs *runs, const struct profile_info *info);
enum extent_kind runs_kind(const struct runs *runs);
