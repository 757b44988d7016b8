/* Loads stored profiles. A location is where some are: a file, a folder or a server's URL. */
#pragma once

#include "store/merge.h"

/* Merges pprof files, folded files, directories and ClickHouse URLs. "-" is standard input.
 * Selecting nothing is an error that says why, and so is adding counts to times.
 *
 * The profile's clock is Unix time, so `start` equals `start_unix`; its duration reaches to the end
 * of the last window. Where their rates differ, its rate is 0 and only the samples'
 * values can be compared. `coverage` may be NULL. */
struct profile *load_profiles(const char *const *locations, size_t count,
                              const struct selection *selection, struct coverage *coverage,
                              struct error *err);

/* Scales counts that were taken at several rates to the highest. May replace `*profile`, and the
 * lifetimes with it. */
void settle_counts(struct profile **profile, struct coverage *coverage);

/* The same for two names of one file, folder or database. 0 for one that does not exist. */
uint64_t location_id(const struct selection *selection, const char *location);
/* Whether a file written to `path` would be read with the same locations from then on. */
bool coverage_would_include(const struct coverage *coverage, const char *path);
/* Whether it has a scheme, and so is not a path. */
bool location_is_url(const char *location);
