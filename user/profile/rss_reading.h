/* The RSS of each process at the end of a stored window. Merges leave these out. */
#pragma once

#include "profile/ids.h"

struct profile;

struct rss_reading {
    origin_id origin;
    uint64_t birth; /* since its host's boot. It tells the owners of one pid apart */
    uint64_t bytes;
};

/* An array. */
const struct rss_reading *profile_rss(const struct profile *profile);
void profile_add_rss(struct profile *profile, struct rss_reading reading);
