/* Makes a recording count once, by however many ways it is reached: as a file, as a copy, inside a
 * merged file, or on a server. Each has a 64-bit id, which for a window is the one in its name. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* The most ids that a merged profile lists. Past that it lists the lowest, which are a fair sample,
 * and is partial. */
#define MAX_LISTED_RECORDINGS 100000

/* A zeroed struct has seen nothing. */
struct repeats {
    struct map recordings; /* by id: whether it was read whole */
    struct map label_sets; /* the hashes of those in partial merges */
};

void repeats_deinit(struct repeats *repeats);

bool repeats_has(const struct repeats *repeats, uint64_t id);
/* Notes a recording as read whole. */
void repeats_note(struct repeats *repeats, uint64_t id);
/* An array of the recordings that were read whole. */
uint64_t *repeats_list_whole(const struct repeats *repeats);

enum overlap {
    OVERLAP_NONE,
    OVERLAP_ALL,  /* all of it has been counted */
    OVERLAP_SOME, /* and what has been counted cannot be taken out of it */
};

/* How much of a merged profile has been counted; if none, it counts from now on. Call it after the
 * last recording was noted. `profile` may be NULL for one that is not at hand. */
enum overlap repeats_take_merged(struct repeats *repeats, const struct provenance *provenance,
                                 const struct profile *profile);
