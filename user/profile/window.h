/* The samples of a stretch of time, summed by stack, origin and state. */
#pragma once

#include "profile/copier.h"

struct window {
    uint64_t start; /* on the profile's clock */
    uint64_t end;
    struct sample *samples; /* array; their times mean nothing */
};

/* All of a profile, as one window. */
struct window window_of_totals(const struct profile *profile);

/* The rest is for arrays of windows, in order of time. */

#define AUTO_WINDOWS AUTO(windows_free)

void windows_free(struct window **windows);
size_t windows_sum_count(const struct window *windows);
/* Of the last that starts by `time`, else of the first. */
size_t windows_index_at(const struct window *windows, uint64_t time);
/* Joins the two neighbours that are shortest for their age. */
void windows_coarsen(struct window *windows);

/* Cuts the timeline into as many windows as fit in bounded memory, or gives one when there is no
 * timeline; NULL on failure. For a profile merged from stored windows, `stored` has their times,
 * in any order; else it is NULL. */
struct window *windows_cut(const struct profile *profile, const struct window *stored,
                           struct error *err);
