/* Loads stored profiles. A location is where some are: a file, a folder or a server's URL. */
#pragma once

#include "store/merge.h"

/* Merges pprof files, folded files, directories and ClickHouse URLs. "-" is standard input.
 * Selecting no sample is an error that says why, and so is adding counts to times.
 *
 * The profile's clock is Unix time, so `start` equals `start_unix`; its duration reaches to the end
 * of the last window. Where their rates differ, its rate is 0 and only the samples'
 * values can be compared. `coverage` may be NULL. */
struct profile *load_profiles(const char *const *locations, size_t count,
                              const struct selection *selection, struct coverage *coverage,
                              struct error *err);

/* What `report` and `serve --from` show: with a title, and counts at one rate. Starts zeroed. */
struct stored {
    struct profile *profile;
    struct coverage coverage;
};

/* `locations` is an array. */
bool stored_load(struct stored *stored, const char *const *locations,
                 const struct selection *selection, struct error *err);
void stored_deinit(struct stored *stored);

/* The same for two names of one file, folder or database. 0 for one that does not exist. */
uint64_t location_id(const struct selection *selection, const char *location);
/* Whether a file written to `path` would be read with the same locations from then on. */
bool coverage_would_include(const struct coverage *coverage, const char *path);
/* Fails, as a source must whose samples cannot be kept from counting twice. */
bool location_refuse_overlap(const char *location, struct error *err);
/* Whether it has a scheme, and so is not a path. */
bool location_is_url(const char *location);
